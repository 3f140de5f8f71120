package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/providers"
)

var errNeedsRun = errors.New("only a run can tell which Secret is meant")

func (c *cluster) secrets(ctx context.Context) []Finding {
	client, err := providers.New(providers.Options{Config: c.cfg, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return failed(err, "Correct the providers.* keys of the configuration.")
	}
	defer client.Close()
	templates, err := c.templates(ctx)
	if err != nil {
		return failed(err, "Let these credentials list templates.")
	}
	var findings []Finding
	read := c.secretReader()
	for _, template := range templates {
		name := template.GetKind() + " " + strings.TrimPrefix(template.GetNamespace()+"/"+template.GetName(), "/")
		findings = append(findings, about(name, templateSecrets(ctx, client, template, read))...)
	}
	if len(findings) == 0 {
		return passed("none is missing; templates checked: %d", len(templates))
	}
	return findings
}

func (c *cluster) templates(ctx context.Context) ([]unstructured.Unstructured, error) {
	namespaced, err := c.Dynamic.Resource(v1alpha1.AnalysisTemplates).Namespace(c.cfg.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	if c.cfg.Namespace != "" {
		return namespaced.Items, nil
	}
	shared, err := c.Dynamic.Resource(v1alpha1.ClusterAnalysisTemplates).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return append(namespaced.Items, shared.Items...), nil
}

// secretReader reads a Secret that exists once, however many templates name it.
func (c *cluster) secretReader() providers.SecretReader {
	known := map[string]map[string][]byte{}
	return func(ctx context.Context, namespace, name string) (map[string][]byte, error) {
		if namespace == "" || len(plan.References(name)) > 0 {
			return nil, errNeedsRun
		}
		if data, found := known[namespace+"/"+name]; found {
			return data, nil
		}
		secret, err := c.Core.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading Secret %s/%s: %w", namespace, name, err)
		}
		known[namespace+"/"+name] = secret.Data
		return secret.Data, nil
	}
}

func templateSecrets(ctx context.Context, client *providers.Client, object unstructured.Unstructured, read providers.SecretReader) []Finding {
	var template v1alpha1.AnalysisTemplate
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &template); err != nil {
		return []Finding{{Level: Warn, Detail: "not checked: " + err.Error(), Fix: "Run 'assay lint' on its file."}}
	}
	planned, _ := plan.Check(v1alpha1.AnalysisRunSpec{Metrics: template.Spec.Metrics, Args: template.Spec.Args}, plan.Options{Open: true})

	var findings []Finding
	for _, arg := range planned.Secrets {
		data, err := read(ctx, template.Namespace, arg.Secret)
		if _, found := data[arg.Key]; err == nil && !found {
			err = fmt.Errorf("the Secret %q has no key %q", arg.Secret, arg.Key)
		}
		if err != nil && !errors.Is(err, errNeedsRun) {
			findings = append(findings, failed(fmt.Errorf("arg %q: %w", arg.Arg, err),
				fmt.Sprintf("Give the namespace %s a Secret %q with the key %q.", template.Namespace, arg.Secret, arg.Key))...)
		}
	}
	for _, metric := range planned.Metrics {
		// Wavefront's address is the key of its token.
		if wavefront := metric.Spec.Provider.Wavefront; wavefront != nil && len(plan.References(wavefront.Address)) > 0 {
			continue
		}
		scrubber := &judge.Scrubber{}
		err := client.CheckCredentials(ctx, metric.Kind, providers.Call{
			Metric: metric.Spec, Run: &v1alpha1.AnalysisRun{ObjectMeta: template.ObjectMeta}, Secrets: read, Scrubber: scrubber,
		})
		if err != nil && !errors.Is(err, errNeedsRun) {
			findings = append(findings, failed(fmt.Errorf("metric %q: %s", metric.Name(), scrubber.Scrub(err.Error())),
				"Create or complete that Secret. If Argo Rollouts keeps it in another namespace, set --argo-namespace.")...)
		}
	}
	return findings
}
