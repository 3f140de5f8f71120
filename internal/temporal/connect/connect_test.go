package connect_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/connect"
)

// environment replaces Temporal's variables, the user's included.
func environment(t *testing.T, variables map[string]string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TEMPORAL_") {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("TEMPORAL_CONFIG_FILE", file(t, "[profile.prod]\naddress = 'profile:1'\nnamespace = 'from-profile'\n"))
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

func dialLazily(t *testing.T, temporal config.Temporal, embedded string) *connect.Connection {
	t.Helper()
	connection, err := connect.Dial(t.Context(), config.Config{Temporal: temporal}, connect.Options{Lazy: true, Embedded: embedded})
	require.NoError(t, err)
	t.Cleanup(connection.Client.Close)
	return connection
}

func TestFlagBeatsVariableBeatsProfile(t *testing.T) {
	variables := map[string]string{"TEMPORAL_ADDRESS": "variable:1", "TEMPORAL_NAMESPACE": "from-variable"}
	for name, test := range map[string]struct {
		flags              config.Temporal
		variables          map[string]string
		embedded           string
		configured         bool
		address, namespace string
	}{
		"nothing":  {address: "127.0.0.1:7233", namespace: "default"},
		"profile":  {config.Temporal{Profile: "prod"}, nil, "", true, "profile:1", "from-profile"},
		"variable": {config.Temporal{Profile: "prod"}, variables, "", true, "variable:1", "from-variable"},
		"flag":     {config.Temporal{Address: "flag:1", Namespace: "from-flag"}, variables, "", true, "flag:1", "from-flag"},
		"embedded": {config.Temporal{Profile: "prod"}, variables, "127.0.0.1:1", true, "127.0.0.1:1", "default"},
	} {
		t.Run(name, func(t *testing.T) {
			environment(t, test.variables)
			configured, err := connect.Configured(config.Config{Temporal: test.flags})
			require.NoError(t, err)
			require.Equal(t, test.configured, configured)
			connection := dialLazily(t, test.flags, test.embedded)
			require.Equal(t, test.address, connection.Address)
			require.Equal(t, test.namespace, connection.Namespace)
		})
	}
}

func TestUnknownProfileIsRefused(t *testing.T) {
	environment(t, nil)
	_, err := connect.Configured(config.Config{Temporal: config.Temporal{Profile: "staging"}})
	require.ErrorContains(t, err, "staging")
}

func TestFailureMessagesAreEncryptedWithThePayloads(t *testing.T) {
	environment(t, nil)
	failures := dialLazily(t, config.Temporal{KeyFiles: []string{file(t, oldKey)}}, "127.0.0.1:1").Failures
	failure := failures.ErrorToFailure(errors.New("checkout is down"))
	require.NotContains(t, failure.String(), "checkout")
	require.ErrorContains(t, failures.FailureToError(failure), "checkout is down")

	plain := dialLazily(t, config.Temporal{}, "127.0.0.1:1").Failures
	require.Equal(t, "checkout is down", plain.ErrorToFailure(errors.New("checkout is down")).GetMessage())
}
