package providers

import (
	"context"
	"fmt"
	"net/url"
	"strings"
)

// account is where a hosted service is reached, and as whom.
type account struct {
	address *url.URL
	route   route
	// key is the API key or token. Only Datadog has a second.
	key, appKey string
	// tenant is the account id or the organization.
	tenant string
}

// secret is a provider's Secret, without the spaces and newlines that files leave around values.
type secret struct {
	name string
	data map[string][]byte
}

func readSecret(ctx context.Context, read SecretReader, namespace, name string) (secret, error) {
	s := secret{name: namespace + "/" + name}
	if read == nil {
		return s, fmt.Errorf("reading Secret %s: there is no cluster to read it from", s.name)
	}
	var err error
	s.data, err = read(ctx, namespace, name)
	return s, err
}

func (s secret) get(key string) string { return strings.TrimSpace(string(s.data[key])) }

func (s secret) need(keys ...string) error {
	for _, key := range keys {
		if s.get(key) == "" {
			return fmt.Errorf("the Secret %s has no value under the key %q", s.name, key)
		}
	}
	return nil
}
