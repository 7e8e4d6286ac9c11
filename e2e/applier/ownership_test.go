package applier_test

import (
	"testing"

	"plinth.dev/plinth/pkg/apply"
)

func TestANameIsNoProof(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		f.admin(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: NS}, data: {k: theirs}}`)
		object := f.object(configMap("a", "k: ours"), how)
		conflicts(t, f.sync(object))
		f.settle()
		equal(t, "data", f.data("a")["k"], "theirs")

		f.base.Adopt = true
		f.until(apply.Adopted, object)
		equal(t, "data", f.data("a")["k"], "ours")
	})
}

func TestCopiedMetadataIsNoProof(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		object := f.object(configMap("a", "k: v, other: v"), how)
		f.settle(object)
		// The records are copied too, and that of the key which the copy lacks survives its creation.
		duplicate := f.live(configMap("a", ""))
		duplicate.SetName("copy")
		duplicate.SetResourceVersion("")
		duplicate.Object["data"] = map[string]any{"k": "v"}
		must(t, cp.Client.Create(t.Context(), duplicate))
		f.restart()
		conflicts(t, f.sync(object, f.object(configMap("copy", "k: v"), how)))
		f.settle()
		equal(t, "the copy exists", f.exists(configMap("copy", "")), true)
		equal(t, "the original exists", f.exists(configMap("a", "")), false)
	})
}

func TestStrippedMarksDoNotEndOwnership(t *testing.T) {
	const strip = `{metadata: {labels: null, annotations: null, managedFields: [{}]}, data: {k: changed}}`
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		object := f.object(configMap("a", "k: v"), how)
		f.settle(object)
		f.edit(configMap("a", ""), strip)
		f.until(apply.Repaired, object)
		equal(t, "data", f.data("a")["k"], "v")

		// The repair has restored the proof, which outlasts the labels while nothing is watching.
		f.restart()
		f.edit(configMap("a", ""), `{metadata: {labels: null, annotations: null}}`)
		f.until(apply.Updated, object)

		f.edit(configMap("a", ""), strip)
		f.settle()
		equal(t, "it exists", f.exists(configMap("a", "")), false)
	})
}

func TestARestoredObjectIsTakenBackOnlyIfUnchanged(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		object := f.object(configMap("a", "k: v"), how)
		f.settle(object)
		backup := f.live(configMap("a", ""))
		restore := func(value string) {
			f.restart()
			must(t, cp.Client.Delete(t.Context(), f.live(configMap("a", ""))))
			restored := backup.DeepCopy()
			restored.SetResourceVersion("")
			restored.SetManagedFields(nil)
			restored.Object["data"] = map[string]any{"k": value}
			must(t, cp.Client.Create(t.Context(), restored))
		}
		restore("theirs")
		conflicts(t, f.sync(object))
		restore("v")
		f.until(apply.Adopted, object)
		f.restart()
		f.settle()
		equal(t, "it exists", f.exists(configMap("a", "")), false)
	})
}

func TestTwoHubsShareACluster(t *testing.T) {
	one, two := newFixture(t, apply.Options{Identity: "one"}), newFixture(t, apply.Options{Identity: "two"})
	two.ns, two.owner, two.base.Adopt = one.ns, one.owner, true
	object := one.object(configMap("a", "k: v"), apply.Handling{})
	one.settle(object)
	equal(t, "the other hub", conflicts(t, two.sync(object)), "one")
	two.settle()
	equal(t, "it exists", one.exists(configMap("a", "")), true)
}

func TestAnOrphanIsNobodys(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		object := f.object(configMap("a", "k: v"), how)
		f.settle(object)
		f.base.Orphan = true
		f.settle()
		equal(t, "labels", len(f.live(configMap("a", "")).GetLabels()), 0)
		equal(t, "data", f.data("a")["k"], "v")
		f.base.Orphan = false
		conflicts(t, f.sync(object))
		f.settle()
		equal(t, "it exists", f.exists(configMap("a", "")), true)
	})
}

func TestOnlyTheOwnerCanHaveAnObjectKept(t *testing.T) {
	const keep = `annotations: {applied.plinth.dev/keep: "true"}`
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		manifest := configMap("a", "k: v")
		for _, metadata := range []string{keep, keep + ", managedFields: [{}]"} {
			f.settle(f.object(manifest, how))
			f.seen(manifest, f.edit(manifest, "{metadata: {"+metadata+"}}"))
			f.settle()
			equal(t, "it exists after "+metadata, f.exists(manifest), false)
		}

		// The owner's own word holds although another said it first, and although the records were lost.
		f.settle(f.object(manifest, how))
		how.Keep = true
		for _, metadata := range []string{keep, "managedFields: [{}]"} {
			f.seen(manifest, f.edit(manifest, "{metadata: {"+metadata+"}}"))
			f.settle(f.object(manifest, how))
			f.restart()
			f.settle()
			equal(t, "it exists after "+metadata, f.exists(manifest), true)
			f.settle(f.object(manifest, how))
		}
	})
}
