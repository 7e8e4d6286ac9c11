package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

const (
	// maxAttempts bounds the races with other writers that one pass takes on.
	maxAttempts = 4
	// maxRepairs is how often a minute one object is put back. Past it, two controllers are fighting.
	maxRepairs = 200
)

var (
	// ErrContested says that something else keeps undoing the writes.
	ErrContested = errors.New("something else keeps changing or deleting it, so repairs are paused for up to a minute")
	errWaiting   = errors.New("its predecessor has not gone yet")
)

// write puts one object in place.
type write struct {
	*Object
	pass    *pass
	source  source
	claim   claim
	manager string
	// labels and annotations are the Object's with the marks.
	labels, annotations map[string]string
}

func (p *pass) newWrite(object *Object, s source) *write {
	w := &write{
		Object: object, pass: p, source: s, claim: claim{p.cluster.options.Identity, object.owner},
		labels: maps.Clone(object.labels), annotations: maps.Clone(object.annotations),
	}
	w.manager = w.claim.manager(object.ref)
	w.labels[Label], w.annotations[OwnerAnnotation] = w.claim.identity, w.manager
	return w
}

func (w *write) run(ctx context.Context) {
	ctx = context.WithValue(ctx, userKey{}, w.pass.As)
	e := w.source.store.get(w.ref)
	live := e.live
	if e.missing {
		live = nil
	}
	err := w.attempt(ctx, e, live)
	for attempt := 1; attempt < maxAttempts && outdated(err, live); attempt++ {
		if live, err = w.read(ctx, e); err == nil {
			err = w.attempt(ctx, e, live)
		}
	}
	switch {
	case errors.Is(err, errWaiting):
		w.pass.wait(w.ref)
	case w.pass.dryRun && live == nil && apierrors.IsNotFound(err) && w.pass.wantsKind("Namespace"):
		w.predict()
	case err != nil:
		w.pass.fail(w.ref, w.owner, redact(w.ref, err))
	}
}

// outdated reports whether err says that live is not what the cluster holds.
func outdated(err error, live *Live) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || live != nil && apierrors.IsNotFound(err)
}

func (w *write) read(ctx context.Context, e entry) (*Live, error) {
	live, err := w.answer(ctx, w.source.resource.at(w.pass.cluster.client.Get(), w.ref.Namespace).Name(w.ref.Name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return e.recognise(live), nil
}

// attempt takes live, which is nil if the object does not exist, to what is wanted.
func (w *write) attempt(ctx context.Context, e entry, live *Live) error {
	action, known := Updated, e.digest == w.digest
	switch {
	case live == nil:
		action = Created
	case live.Meta.DeletionTimestamp != nil || e.deleted && e.live.Meta.UID == live.Meta.UID:
		return errWaiting
	case live.Owner != w.owner:
		if live.proven != (claim{}) || !w.pass.Adopt && !w.restored(live) {
			return &ConflictError{Identity: live.proven.identity, Owner: live.proven.owner}
		}
		action = Adopted
	case w.inPlace(live) || known && w.unchanged(live, e.verified):
		w.source.store.verify(live, w.digest)
		w.pass.placed(live, nil)
		return nil
	case known:
		action = Repaired
	}
	if w.pass.Permit != nil {
		if err := w.pass.Permit(); err != nil {
			return err
		}
	}
	if w.source.store.countWrite(w.ref, w.digest) > maxRepairs {
		return ErrContested
	}
	after, err := w.put(ctx, live, w.pass.dryRun)
	if live != nil && w.handling.Recreate && apierrors.IsInvalid(err) {
		after, err = w.recreate(ctx, live, err)
	}
	if err != nil {
		return err
	}
	change := &Change{Ref: w.ref, Owner: w.owner, Action: action, Before: live, After: after}
	if w.pass.dryRun {
		if action != Adopted && live != nil && w.marked(live) && sameState(live, after) {
			change = nil
		}
	} else if w.source.store.wrote(after, w.digest); live != nil && after.Meta.ResourceVersion == live.Meta.ResourceVersion {
		change = nil
	}
	w.pass.placed(after, change)
	return nil
}

// put creates the object if live is nil, and otherwise changes that very object. It fails rather than
// touch another of the same name.
func (w *write) put(ctx context.Context, live *Live, dryRun bool) (*Live, error) {
	client, body := w.pass.cluster.client, w.body()
	var request *rest.Request
	switch {
	case w.handling.Whole && live == nil:
		request = client.Post()
	case w.handling.Whole:
		request = client.Put().Name(w.ref.Name)
		w.carryOver(body, live)
	default:
		request = client.Patch(types.ApplyYAMLPatchType).Name(w.ref.Name).Param("force", "true")
		if live != nil {
			body.SetUID(live.Meta.UID)
		} else {
			// An apply cannot be told to only create. But the server checks a resource version only against an
			// object that exists, and none has the first, which is that of the empty store.
			body.SetResourceVersion("1")
		}
	}
	data, err := json.Marshal(body.Object)
	if err != nil {
		return nil, err
	}
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if w.handling.Whole {
		request.SetHeader("Content-Type", "application/json")
	}
	return w.answer(ctx, w.source.resource.at(request, w.ref.Namespace).
		Param("fieldManager", w.manager).Param("fieldValidation", metav1.FieldValidationStrict).Body(data))
}

func (w *write) answer(ctx context.Context, request *rest.Request) (*Live, error) {
	data, err := send(ctx, request)
	if err != nil {
		return nil, err
	}
	return w.source.parse(w.source.resource, data)
}

func (w *write) body() *unstructured.Unstructured {
	body := &unstructured.Unstructured{Object: maps.Clone(w.content)}
	body.SetGroupVersionKind(w.gvk())
	body.SetName(w.ref.Name)
	body.SetNamespace(w.ref.Namespace)
	body.SetLabels(w.labels)
	body.SetAnnotations(w.annotations)
	return body
}

// carryOver gives a replacement what is not the owner's: the status and others' metadata.
func (w *write) carryOver(body *unstructured.Unstructured, live *Live) {
	before := live.Unstructured().Object
	if body.Object["metadata"] = before["metadata"]; before["status"] != nil {
		body.Object["status"] = before["status"]
	}
	held := live.fields(w.manager)
	merged := func(field string, have, want map[string]string) map[string]string {
		all := maps.Clone(want)
		dropped := held.dropped(field, want)
		for key, value := range have {
			if _, wanted := want[key]; !wanted && !IsMark(key) && !slices.Contains(dropped, key) {
				all[key] = value
			}
		}
		return all
	}
	body.SetLabels(merged("labels", live.Meta.Labels, w.labels))
	body.SetAnnotations(merged("annotations", live.Meta.Annotations, w.annotations))
	if live.proven != w.claim || w.handling.Keep && !live.kept {
		// The server records only the fields that an update changes, and none in an object without records.
		marks := `"f:` + OwnerAnnotation + `":{}`
		if w.handling.Keep {
			marks += `,"f:` + keepAnnotation + `":{}`
		}
		body.SetManagedFields(append(slices.Clone(live.Meta.ManagedFields), metav1.ManagedFieldsEntry{
			Manager: w.manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: body.GetAPIVersion(), FieldsType: "FieldsV1",
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{` + marks + `}}}`),
		}))
	}
}

// recreate replaces live, whose edit was refused, if the object would be accepted as a new one.
func (w *write) recreate(ctx context.Context, live *Live, refusal error) (*Live, error) {
	// The server validates a new object before it finds its name taken.
	probe := w.body()
	data, err := json.Marshal(probe.Object)
	if err != nil {
		return nil, err
	}
	if _, err := send(ctx, w.source.resource.at(w.pass.cluster.client.Post(), w.ref.Namespace).
		Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/json").Body(data)); !apierrors.IsAlreadyExists(err) {
		return nil, refusal
	}
	if w.pass.dryRun {
		return w.imagined()
	}
	if _, err := w.pass.delete(ctx, w.source, live); err != nil {
		return nil, err
	}
	return w.put(ctx, nil, false)
}

// predict reports the creation of an object that a dry run cannot try, since its namespace or its kind
// is itself still to be created.
func (w *write) predict() {
	after, err := w.imagined()
	if err != nil {
		w.pass.fail(w.ref, w.owner, err)
		return
	}
	w.pass.placed(after, &Change{Ref: w.ref, Owner: w.owner, Action: Created, After: after})
}

func (w *write) imagined() (*Live, error) {
	data, err := json.Marshal(w.body().Object)
	if err != nil {
		return nil, err
	}
	return parseLive(w.claim.identity, w.gvk(), data)
}
