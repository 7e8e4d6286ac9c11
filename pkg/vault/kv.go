package vault

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
)

// Login is a way to get a token.
type Login struct {
	path   string
	fields map[string]string
	// secret is the field that no message may repeat.
	secret string
}

// username is what Vault's userpass method accepts. It becomes part of a path.
var username = regexp.MustCompile(`^\w([\w.@-]*\w)?$`)

// Userpass logs in with a name and a password.
func Userpass(mount, user, password string) (Login, error) {
	if !username.MatchString(user) {
		return Login{}, reason.Errorf(reason.SharesInvalid, "the username is empty, or has more than letters, digits, '_', '-', '.' and '@'")
	}
	if password == "" {
		return Login{}, reason.Errorf(reason.SharesInvalid, "the password is empty")
	}
	return Login{path: path.Join("auth", mount, "login", user), fields: map[string]string{"password": password}, secret: password}, nil
}

// Kubernetes logs in with a service account's token.
func Kubernetes(mount, role, token string) Login {
	return Login{path: path.Join("auth", mount, "login"), fields: map[string]string{"role": role, "jwt": token}, secret: token}
}

// ReadShares logs in, reads an entry of a KV engine of either version, and revokes its token. The token
// needs no right but to read that entry.
func (c *Client) ReadShares(ctx context.Context, login Login, entry string) (*shares.Found, error) {
	body, _ := json.Marshal(login.fields) // strings always encode
	answer, err := c.api.Logical().WriteBytesWithContext(ctx, login.path, body)
	if err != nil {
		err = describe(err)
		return nil, reason.Errorf(reason.Of(err), "logging in at %s: %s", login.path, strings.ReplaceAll(err.Error(), login.secret, "[redacted]"))
	}
	if answer == nil || answer.Auth == nil || answer.Auth.ClientToken == "" {
		return nil, reason.Errorf(reason.VaultFailed, "logging in at %s gave no token: does it ask for a second factor?", login.path)
	}
	c.api.SetToken(answer.Auth.ClientToken)
	defer func() {
		// A batch token cannot be revoked, nor one without the default policy. Either expires.
		_ = c.api.Auth().Token().RevokeSelfWithContext(ctx, "")
		c.api.ClearToken()
	}()
	data, err := c.readEntry(ctx, entry)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", entry, err)
	}
	found, err := readData(data)
	if err != nil {
		return nil, reason.Errorf(reason.SharesInvalid, "the KV entry %s: %w", entry, err)
	}
	return found, nil
}

func (c *Client) readEntry(ctx context.Context, entry string) (map[string]any, error) {
	// This is how `vault kv` finds the mount. Any right below a mount opens it, unlike sys/mounts.
	mount, err := c.api.Logical().ReadWithContext(ctx, "sys/internal/ui/mounts/"+entry)
	if err != nil {
		return nil, describe(err)
	}
	versioned := false
	if mount != nil {
		prefix, _ := mount.Data["path"].(string)
		options, _ := mount.Data["options"].(map[string]any)
		if versioned = options["version"] == "2"; versioned {
			entry = path.Join(prefix, "data", strings.TrimPrefix(entry, prefix))
		}
	}
	answer, err := c.api.Logical().ReadWithContext(ctx, entry)
	if err != nil {
		return nil, describe(err)
	}
	var data map[string]any
	if answer != nil {
		if data = answer.Data; versioned {
			data, _ = data["data"].(map[string]any)
		}
	}
	if len(data) == 0 {
		return nil, reason.Errorf(reason.ObjectMissing, "there is no such entry: name it as for `vault kv get`, with no data/ after the mount")
	}
	return data, nil
}

// readData takes fields of text, or the JSON of `vault operator init` stored as the entry itself.
func readData(data map[string]any) (*shares.Found, error) {
	fields := map[string][]byte{}
	for name, value := range data {
		switch value := value.(type) {
		case string:
			fields[name] = []byte(value)
		case []any:
			fields[name], _ = json.Marshal(map[string]any{name: value}) // it came from JSON
		}
	}
	return shares.ReadFields(fields)
}
