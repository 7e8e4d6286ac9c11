package vault

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/hashicorp/vault/api"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
)

// maxChoices bounds the search among wrong shares. It gets past one wrong share at any threshold, and
// past any number of them among ten.
const maxChoices = 256

// Seal is what sys/seal-status says. Nothing else is asked: sys/init and sys/health can disagree with it.
type Seal api.SealStatusResponse

// Seal asks how the server stands.
func (c *Client) Seal(ctx context.Context) (*Seal, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := c.api.Sys().SealStatusWithContext(ctx)
	if err != nil {
		return nil, describe(err)
	}
	// Any other JSON object would read as unsealed.
	if status.Type == "" {
		return nil, reason.Errorf(reason.VaultFailed, "what answers at this address is not Vault")
	}
	return (*Seal)(status), nil
}

// Obstacle says why a sealed server must be sent no share, or returns nil.
func (s *Seal) Obstacle() error {
	switch {
	case s.Migration:
		return reason.Errorf(reason.SealMigration, "a seal migration is pending, which is left to a person: run `vault operator unseal -migrate`")
	case s.Type != "shamir" || s.RecoverySeal:
		// Vault would take its recovery keys. OpenBao has called an auto seal shamir.
		return reason.Errorf(reason.AutoSeal, "Vault has an auto seal, so it unseals itself when it starts and is sent no keys")
	case !s.Initialized && s.StorageType == "raft":
		return reason.Errorf(reason.NotInitialized, "Vault is not initialised: a raft follower needs retry_join and an unsealed leader, and a new cluster `vault operator init`")
	case !s.Initialized:
		return reason.Errorf(reason.NotInitialized, "Vault is not initialised: run `vault operator init`")
	case s.T < 1 || s.T > shares.Max:
		return reason.Errorf(reason.VaultFailed, "Vault gives its threshold as %d", s.T)
	}
	return nil
}

// Result is how an attempt to unseal ended.
type Result struct {
	// Seal is the server's last word. If it is still sealed, then either it is Joining, or there were
	// fewer shares than the threshold and it waits for someone else's.
	Seal *Seal
	// Joining means that a raft follower took the shares and unseals once it has caught up. Sending them
	// again meanwhile can break the join.
	Joining bool
	// Wrong names the shares that do not belong with those that unsealed it.
	Wrong []string
}

// Unseal sends shares to a server that has just said seal, until it is unsealed or they are spent.
// It never resets the progress, which all callers share: a person may be entering shares too.
func (c *Client) Unseal(ctx context.Context, seal *Seal, set shares.Set) (Result, error) {
	if !seal.Sealed {
		return Result{Seal: seal}, nil
	}
	if err := seal.Obstacle(); err != nil {
		return Result{}, err
	}
	for _, choice := range choices(set, min(seal.T, len(set))) {
		// A round that someone else began says nothing of this choice if it fails, so that gets another.
		for range 2 {
			ours := seal.Progress == 0
			result, sent, err := c.round(ctx, seal, choice)
			if !errors.Is(err, errRejected) {
				if err == nil && !result.Seal.Sealed && ours && sent == seal.T {
					result.Wrong = strangers(choice, set)
				}
				return result, err
			}
			if seal, err = c.Seal(ctx); err != nil || !seal.Sealed {
				return Result{Seal: seal}, err
			}
			if ours {
				break
			}
		}
	}
	return Result{}, reason.Errorf(reason.SharesRejected,
		"Vault needs %d shares and rejects these %d: after a rekey, store the new ones", seal.T, len(set))
}

var errRejected = errors.New("the shares do not make the key")

// round sends choice until Vault has enough, and says how many it sent.
func (c *Client) round(ctx context.Context, seal *Seal, choice shares.Set) (result Result, sent int, err error) {
	for _, share := range choice {
		if err := seal.Obstacle(); err != nil {
			return Result{}, sent, err
		}
		last := seal.Progress+1 >= seal.T
		answer, err := c.api.Sys().UnsealWithContext(ctx, share.Encode())
		sent++
		if refusal, ok := errors.AsType[*api.ResponseError](err); ok && last && refusal.StatusCode == http.StatusBadRequest {
			return Result{}, sent, errRejected
		} else if err != nil {
			return Result{}, sent, describe(err)
		}
		seal = (*Seal)(answer)
		if joining := seal.Sealed && last && seal.Progress == 0 && seal.StorageType == "raft"; joining || !seal.Sealed {
			return Result{Seal: seal, Joining: joining}, sent, nil
		}
	}
	if len(choice) >= seal.T {
		return Result{}, sent, reason.Errorf(reason.VaultFailed,
			"Vault counts %d shares after %d were sent: someone reset it, or the address leads to several servers", seal.Progress, sent)
	}
	return Result{Seal: seal}, sent, nil
}

// choices returns what to try, in order. A choice that a spare share vouches for goes first, since a
// raft follower that joins with a wrong key does not get a second try.
func choices(set shares.Set, size int) []shares.Set {
	const witnesses = 3
	var all []shares.Set
	for choice := range set.Subsets(size) {
		if all = append(all, choice); len(all) == maxChoices {
			break
		}
	}
	for i, choice := range all {
		if spare := set.Without(choice); slices.ContainsFunc(spare[:min(len(spare), witnesses)], choice.Predicts) {
			return slices.Concat(all[i:i+1], all[:i], all[i+1:])
		}
	}
	return all
}

func strangers(right, set shares.Set) (names []string) {
	for _, share := range set.Without(right) {
		if !right.Predicts(share) {
			names = append(names, share.Name)
		}
	}
	return names
}
