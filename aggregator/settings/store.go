package settings

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

const (
	// The last valid spec is kept in a ConfigMap too, so that deleting the ClusterConfig while no
	// aggregator runs does not bring back the defaults.
	backupName = "plinth-settings"
	backupKey  = "spec.json"
	// restoreDelay lets a tool that deletes the object in order to create it again go first.
	restoreDelay = 2 * time.Second
)

// Store holds the settings in force.
type Store struct {
	client    client.Client
	events    events.EventRecorder
	namespace string
	loop      loop.Loop
	current   atomic.Pointer[Settings]
	loaded    chan struct{}
	// missing is when the object was found deleted. Only the loop uses it.
	missing time.Time

	mu        sync.Mutex // guards the lists of callbacks
	watchers  []func()
	checks    []func(*v1alpha1.ClusterConfigSpec) error
	summaries []func(*v1alpha1.ClusterConfigStatus)
}

// NewStore adds the store's controller to mgr. Until Loaded, Get returns the defaults.
func NewStore(mgr manager.Manager, namespace string, recorder events.EventRecorder) (*Store, error) {
	s := &Store{client: mgr.GetClient(), events: recorder, namespace: namespace, loaded: make(chan struct{})}
	defaults, err := resolve(&v1alpha1.ClusterConfigSpec{})
	if err != nil {
		return nil, err
	}
	s.current.Store(defaults)
	return s, s.loop.Setup(mgr, "clusterconfig", s.pass, &v1alpha1.ClusterConfig{})
}

// Get returns the settings in force.
func (s *Store) Get() *Settings { return s.current.Load() }

// Loaded is closed once the stored settings are in force. Whatever acts on them must wait for it.
func (s *Store) Loaded() <-chan struct{} { return s.loaded }

// Watch has changed called when the settings are loaded, and after each change. It must not block.
func (s *Store) Watch(changed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, changed)
}

// AddCheck makes a spec invalid if check finds fault with it.
func (s *Store) AddCheck(check func(*v1alpha1.ClusterConfigSpec) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checks = append(s.checks, check)
}

// AddSummary has fill called to write its part of the status. Call Refresh when that part changes.
func (s *Store) AddSummary(fill func(*v1alpha1.ClusterConfigStatus)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summaries = append(s.summaries, fill)
}

// Refresh has the status written again soon.
func (s *Store) Refresh() { s.loop.RunWithin(500 * time.Millisecond) }

func (s *Store) pass(ctx context.Context) (time.Duration, error) {
	config := &v1alpha1.ClusterConfig{}
	err := s.client.Get(ctx, client.ObjectKey{Name: v1alpha1.ClusterConfigName}, config)
	if apierrors.IsNotFound(err) {
		return s.restore(ctx)
	} else if err != nil {
		return 0, err
	}
	s.missing = time.Time{}

	next, invalid := s.check(config.Spec.DeepCopy())
	if invalid == nil {
		s.publish(next)
	} else if err := s.loadBackup(ctx); err != nil {
		return 0, err
	}
	return 0, errors.Join(s.saveBackup(ctx), s.writeStatus(ctx, config, invalid))
}

func (s *Store) check(spec *v1alpha1.ClusterConfigSpec) (*Settings, error) {
	next, err := resolve(spec)
	for _, check := range snapshot(&s.mu, &s.checks) {
		err = errors.Join(err, check(spec))
	}
	return next, err
}

func (s *Store) isLoaded() bool { return !s.Get().Timing.Epoch.IsZero() }

func (s *Store) publish(next *Settings) {
	last, first := s.Get(), !s.isLoaded()
	if !first && equality.Semantic.DeepEqual(last.Spec, next.Spec) {
		return
	}
	next.Timing.Epoch = last.Timing.Epoch
	if first || next.Timing.Expiry < last.Timing.Expiry {
		next.Timing.Epoch = time.Now()
	}
	s.current.Store(next)
	if first {
		close(s.loaded)
	}
	for _, changed := range snapshot(&s.mu, &s.watchers) {
		changed()
	}
}

// restore makes the object again, with the settings in force.
func (s *Store) restore(ctx context.Context) (time.Duration, error) {
	if s.isLoaded() {
		if s.missing.IsZero() {
			s.missing = time.Now()
		}
		if wait := restoreDelay - time.Since(s.missing); wait > 0 {
			return wait, nil
		}
	}
	if err := s.loadBackup(ctx); err != nil {
		return 0, err
	}
	return 0, s.client.Create(ctx, &v1alpha1.ClusterConfig{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.ClusterConfigName}, Spec: *s.Get().Spec.DeepCopy(),
	})
}

func (s *Store) backup() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: backupName}}
}

// loadBackup puts the last valid spec in force, unless one is already.
func (s *Store) loadBackup(ctx context.Context) error {
	if s.isLoaded() {
		return nil
	}
	spec, backup := &v1alpha1.ClusterConfigSpec{}, s.backup()
	err := s.client.Get(ctx, client.ObjectKeyFromObject(backup), backup)
	if err == nil {
		err = json.Unmarshal([]byte(backup.Data[backupKey]), spec)
	}
	var next *Settings
	if client.IgnoreNotFound(err) == nil {
		next, err = resolve(spec)
	}
	if err != nil {
		return fmt.Errorf("reading the last valid settings from ConfigMap %s (apply a valid ClusterConfig to go on without them): %w", backupName, err)
	}
	s.publish(next)
	return nil
}

func (s *Store) saveBackup(ctx context.Context) error {
	data, err := json.Marshal(s.Get().Spec)
	if err != nil {
		return err
	}
	backup := s.backup()
	_, err = controllerutil.CreateOrUpdate(ctx, s.client, backup, func() error {
		backup.Data = map[string]string{backupKey: string(data)}
		return nil
	})
	return err
}

func (s *Store) writeStatus(ctx context.Context, config *v1alpha1.ClusterConfig, invalid error) error {
	before := config.Status.DeepCopy()
	config.Status.Applied = s.Get().Spec.DeepCopy()
	if invalid != nil {
		config.Status.SetStalled(config.Generation, "Invalid", fmt.Sprintf("%v; the last valid settings stay in force", invalid))
	} else {
		config.Status.SetReady(config.Generation, true, "Applied", "the settings are in force")
	}
	for _, fill := range snapshot(&s.mu, &s.summaries) {
		fill(&config.Status)
	}
	if equality.Semantic.DeepEqual(before, &config.Status) {
		return nil
	}
	if err := s.client.Status().Update(ctx, config); err != nil {
		return err
	}
	if invalid != nil && before.ObservedGeneration != config.Generation {
		s.events.Eventf(config, nil, corev1.EventTypeWarning, "Invalid", "Apply", "%s", config.Status.Ready().Message)
	}
	return nil
}

// snapshot reads a list that only grows, so that its callbacks run without the lock.
func snapshot[T any](mu *sync.Mutex, list *[]T) []T {
	mu.Lock()
	defer mu.Unlock()
	return *list
}
