// Package apply makes a cluster hold a set of objects: it creates and updates them in order, and then
// prunes what their owner no longer wants. It is one pass of the loop in aggregator/applier, whose
// comment shows how to use both, and it is what a command runs for a diff.
//
// There is no list of what was applied. Each object is written under a field manager that names its
// owner and its own place, and the API server's record of that in managedFields is the proof of
// ownership: a copy of the object elsewhere does not carry it, and stripping labels does not remove it.
// So only the kinds in use are recorded ahead, and a watch on each finds the objects.
package apply
