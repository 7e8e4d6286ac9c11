package custody

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wrap"
)

// WrapOptions says what to change. With no change, Wrap approves the VaultUnseal's present destination.
type WrapOptions struct {
	// Add has nodes, each as NAME or NAME=KEYHASH, and Remove names.
	Add, Remove []string
	// Shares, if set, replace those that the VaultUnseal has.
	Shares shares.Set
	// Wait bounds the wait for a holder.
	Wait    time.Duration
	Confirm Confirm
}

// Wrapped is what Wrap did.
type Wrapped struct {
	Secret      string           `json:"secret"`
	Shares      int32            `json:"shares"`
	Holders     []WrappedHolder  `json:"holders"`
	Destination wrap.Destination `json:"destination"`
	// By is the holder that rewrapped the shares, if they were not at hand.
	By string `json:"by,omitempty"`
	// Switched says that spec.shares was changed, and Plain names the Secret that it had.
	Switched bool   `json:"switched,omitempty"`
	Plain    string `json:"plain,omitempty"`
}

// WrappedHolder is a node that can open the shares.
type WrappedHolder struct {
	Node           string           `json:"node"`
	EndorsementKey v1alpha1.KeyHash `json:"endorsementKey"`
}

// Wrap encrypts a VaultUnseal's shares to TPMs, and makes it use them so. It deletes no plain copy.
func Wrap(ctx context.Context, cluster *kube.Cluster, name string, options WrapOptions) (*Wrapped, error) {
	vault, err := Get(ctx, cluster, name)
	if err != nil {
		return nil, err
	}
	source, read := vault.Spec.Shares, objects{ctx, cluster}
	resolved, err := unseal.TLS(vault, read)
	if err != nil {
		return nil, err
	}
	result := &Wrapped{Secret: name + "-wrapped", Destination: unseal.Destination(vault, resolved), Switched: source.Wrapped == nil}
	switch {
	case source.Wrapped != nil:
		result.Secret = string(source.Wrapped.Name)
	case source.Secret != nil:
		if result.Plain = string(source.Secret.Name); options.Shares != nil {
			break
		}
		found, err := unseal.PlainShares(source.Secret, read)
		if err != nil {
			return nil, err
		} else if len(found.Problems) > 0 {
			return nil, fmt.Errorf("mend the Secret %s first: %s", result.Plain, strings.Join(found.Problems, "; "))
		}
		options.Shares = found.Shares
	}
	secret, err := findSecret(ctx, cluster, result.Secret)
	if err != nil {
		return nil, err
	}
	_, exists := secret.Data[wrap.SecretKey]
	var envelope *wrap.Envelope
	if exists {
		envelope, err = unseal.ParseWrapped(vault, result.Secret, secret.Data)
	}
	switch {
	case options.Shares != nil:
		if envelope, err = wrapAnew(ctx, cluster, vault, envelope, result.Destination, options); err == nil && exists {
			err = options.Confirm("The Secret %s/%s has wrapped shares already, which will be gone.", vault.Namespace, result.Secret)
		}
	case !exists || source.Wrapped == nil:
		err = errors.New("there are no shares in the cluster to wrap: pass the output of `vault operator init` with --file")
	case err == nil:
		result.By, err = amend(ctx, cluster, vault, envelope, result.Destination, options)
	}
	if err != nil {
		return nil, err
	}
	secret.Data[wrap.SecretKey], result.Shares = envelope.Bytes(), envelope.Count
	if err := saveSecret(ctx, cluster, secret); err != nil {
		return nil, err
	}
	for _, h := range envelope.Holders {
		result.Holders = append(result.Holders, WrappedHolder{h.Node, h.EndorsementKey})
	}
	if result.Switched {
		patch := fmt.Appendf(nil, `{"spec":{"shares":{"secret":null,"kv":null,"wrapped":{"name":%q}}}}`, result.Secret)
		if _, err := vaults(cluster).Patch(ctx, name, patch); err != nil {
			return nil, fmt.Errorf("the Secret %s is written, but setting shares.wrapped.name to it failed: %w", result.Secret, err)
		}
	}
	return result, nil
}

// wrapAnew wraps shares that are at hand, for the holders of the old envelope too if there is one.
func wrapAnew(ctx context.Context, cluster *kube.Cluster, vault *v1alpha1.VaultUnseal, old *wrap.Envelope, to wrap.Destination, options WrapOptions) (*wrap.Envelope, error) {
	kept, recipients, err := choose(ctx, cluster, cmp.Or(old, &wrap.Envelope{}), options)
	if err != nil {
		return nil, err
	}
	for _, h := range kept {
		// Whoever can write the Secret could have added a key to it, so each is looked up again.
		recipient, err := lookUp(ctx, cluster, h.Node+"="+string(h.EndorsementKey))
		if err != nil {
			return nil, fmt.Errorf("%w; or drop that holder with --remove %s", err, h.Node)
		}
		recipients = append(recipients, recipient)
	}
	if len(recipients) == 0 {
		return nil, errors.New("name the nodes that are to hold the shares with --node")
	}
	return wrap.New(unseal.Owner(vault), options.Shares, to, recipients)
}

// choose returns the envelope's holders that stay, and the new ones.
func choose(ctx context.Context, cluster *kube.Cluster, envelope *wrap.Envelope, options WrapOptions) (kept []wrap.Holder, added []wrap.Recipient, err error) {
	kept = slices.Clone(envelope.Holders)
	for _, node := range options.Remove {
		if !slices.ContainsFunc(envelope.Holders, func(h wrap.Holder) bool { return h.Node == node }) {
			return nil, nil, fmt.Errorf("%s is not a holder", node)
		}
		kept = slices.DeleteFunc(kept, func(h wrap.Holder) bool { return h.Node == node })
	}
	for _, node := range options.Add {
		r, err := lookUp(ctx, cluster, node)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(kept, func(h wrap.Holder) bool { return h.Equal(r) }); i >= 0 {
			kept[i].Node = r.Node
		} else if !slices.ContainsFunc(added, r.Equal) {
			// A node that has a new TPM no longer has the old.
			kept, added = slices.DeleteFunc(kept, func(h wrap.Holder) bool { return h.Node == r.Node }), append(added, r)
		}
	}
	if len(kept)+len(added) > wrap.MaxHolders {
		return nil, nil, fmt.Errorf("shares have at most %d holders", wrap.MaxHolders)
	}
	return kept, added, nil
}

func lookUp(ctx context.Context, cluster *kube.Cluster, node string) (wrap.Recipient, error) {
	node, key, pinned := strings.Cut(node, "=")
	enrollment, err := kube.For[v1alpha1.Enrollment](cluster).Find(ctx, node)
	if err != nil {
		return wrap.Recipient{}, err
	} else if enrollment == nil {
		return wrap.Recipient{}, fmt.Errorf("%s has no Enrollment: see `kubectl get enrollments`", node)
	}
	if enrolled := enrollment.Spec.EndorsementKey; pinned && v1alpha1.KeyHash(key).Canonical() != enrolled.Canonical() {
		return wrap.Recipient{}, fmt.Errorf("%s is enrolled with the key %s, not %s", node, enrolled.Canonical(), key)
	}
	// A revocation leaves the Enrollment approved, and shows in no verdict if the node is Unmanaged or gone.
	if revocation, err := kube.For[v1alpha1.Revocation](cluster).Find(ctx, string(enrollment.Spec.EndorsementKey.Canonical())); err != nil {
		return wrap.Recipient{}, err
	} else if revocation != nil {
		return wrap.Recipient{}, fmt.Errorf("the TPM of %s is revoked", node)
	}
	// An untrusted node that gets hold of the envelope would need nobody's leave to open it.
	if report, err := kube.For[v1alpha1.NodeReport](cluster).Find(ctx, node); err != nil {
		return wrap.Recipient{}, err
	} else if report != nil && report.Status.Verdict == v1alpha1.Untrusted {
		return wrap.Recipient{}, fmt.Errorf("%s is Untrusted: see `plinth explain node %[1]s`", node)
	}
	return unseal.Recipient(enrollment)
}

// amend changes an envelope whose shares are not at hand, and returns the holder that helped, if any.
func amend(ctx context.Context, cluster *kube.Cluster, vault *v1alpha1.VaultUnseal, envelope *wrap.Envelope, to wrap.Destination, options WrapOptions) (by string, err error) {
	kept, added, err := choose(ctx, cluster, envelope, options)
	if err != nil {
		return "", err
	}
	// Nothing here can check a holder's answer, so one that is known to be good stays.
	if !slices.ContainsFunc(kept, func(h wrap.Holder) bool {
		return !slices.ContainsFunc(vault.Status.Shares.Holders, func(s v1alpha1.ShareHolder) bool { return s.Node == h.Node && s.Lost != "" })
	}) {
		return "", errors.New("none of the present holders that can open the shares would be left: add the new ones first and see one unseal, or wrap again with --file")
	}
	if envelope.Holders = kept; len(options.Remove) > 0 && len(added) == 0 && reflect.DeepEqual(to, envelope.Destination) {
		return "", nil
	}
	if vault.Spec.Suspend {
		return "", errors.New("the VaultUnseal is suspended, so no holder is asked")
	}
	// The answer approves the destination too, and whoever can write the CA bundle may have changed that.
	if difference := envelope.Destination.Covers(to); difference != nil && len(options.Add)+len(options.Remove) > 0 {
		if err := options.Confirm("This also lets the shares go to another destination: %v.", difference); err != nil {
			return "", err
		}
	}
	order := &wrap.Order{Version: wrap.Version, Envelope: envelope.ID(), Destination: to, Recipients: added, Nonce: rand.Text()}
	answer, err := place(ctx, cluster, vault.Name, order.String(), options.Wait)
	if err != nil {
		return "", err
	}
	return answer.Node, envelope.Amend(order, answer.Result)
}

// place puts an order on a VaultUnseal until it is answered.
func place(ctx context.Context, cluster *kube.Cluster, name, order string, timeout time.Duration) (answer *v1alpha1.RewrapStatus, err error) {
	if err := annotate(ctx, cluster, name, wrap.OrderAnnotation, &order); err != nil {
		return nil, err
	}
	defer func() {
		err = errors.Join(err, annotate(context.WithoutCancel(ctx), cluster, name, wrap.OrderAnnotation, nil))
	}()
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, false, func(ctx context.Context) (bool, error) {
		vault, err := Get(ctx, cluster, name)
		if err != nil {
			return false, err
		}
		if vault.Annotations[wrap.OrderAnnotation] != order {
			return false, errors.New("someone else is wrapping these shares too: try again")
		}
		answer = vault.Status.Rewrap
		return answer != nil && answer.Order == wrap.OrderID(order) && (answer.Result != nil || answer.Error != ""), nil
	})
	switch {
	case wait.Interrupted(err):
		return nil, errors.New("no holder has answered, so nothing was changed: see `plinth status`")
	case err == nil && answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	return answer, err
}
