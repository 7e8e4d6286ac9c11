package settings

// RefreshNow is Refresh for news that others act on, and that must not wait for more to join it.
func (s *Store) RefreshNow() { s.loop.RunWithin(0) }
