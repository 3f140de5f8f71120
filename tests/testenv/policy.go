package testenv

import "strings"

// InstallPolicy pipes the hold's manifest to kubectl apply, and to kubectl delete when the test ends.
func InstallPolicy(t T, namespace, manifest string) {
	pipe := func(args ...string) {
		command := Command(Need(t, "kubectl"), append(args, "--namespace", namespace, "--filename", "-")...)
		command.Stdin = strings.NewReader(manifest)
		Output(t, command)
	}
	pipe("apply")
	t.Cleanup(func() { pipe("delete", "--ignore-not-found") })
}
