package measure

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/measure/providers"
)

// ReadSecretArgs returns the values of Secret args, by arg name. One that is missing is Fatal.
func ReadSecretArgs(ctx context.Context, read providers.SecretReader, namespace string, args []plan.SecretArg) (map[string]string, error) {
	values, secrets := map[string]string{}, map[string]map[string][]byte{}
	for _, arg := range args {
		if _, known := secrets[arg.Secret]; !known {
			data, err := read(ctx, namespace, arg.Secret)
			_, ownFault := errors.AsType[*OwnFault](err)
			if _, fatal := errors.AsType[Fatal](err); fatal || ownFault {
				return nil, err
			}
			if err != nil {
				return nil, Fatal(fmt.Sprintf("%sargs.%s: %v", plan.ArgsPrefix, arg.Arg, err))
			}
			secrets[arg.Secret] = data
		}
		value, found := secrets[arg.Secret][arg.Key]
		if !found {
			return nil, Fatal(fmt.Sprintf("%sargs.%s: key '%s' does not exist in secret '%s'", plan.ArgsPrefix, arg.Arg, arg.Key, arg.Secret))
		}
		values[arg.Arg] = string(value)
	}
	return values, nil
}

// begin fills in the request's Secrets. Even with an error the attempt has its scrubber.
func (t *Measurer) begin(ctx context.Context, request Input, now time.Time) (*Attempt, error) {
	metric, analysisRun := *request.Task.Metric, request.Run
	attempt := &Attempt{Task: request.Task, Scrubber: &judge.Scrubber{}, measurer: t, sources: request.Sources}
	attempt.Task.Metric = &metric
	if attempt.fetch = request.Fetch; attempt.fetch == nil {
		attempt.fetch = t.providers.Fetch
	}
	var values map[string]string
	err := request.Refusal
	if err == nil {
		values, err = ReadSecretArgs(ctx, request.Secrets, analysisRun.Namespace, request.SecretArgs)
	}
	if err == nil {
		if metric.Spec, err = plan.WithSecrets(metric.Spec, values, attempt.Scrubber); err != nil {
			err = Fatal(plan.ArgsPrefix + err.Error())
		}
	}
	// A Job or a child can be stopped without them, and must be.
	if attempt.Blind = err != nil && request.Task.Op == run.OpStop && metric.Kind.Awaited(); attempt.Blind {
		err = nil
	}
	analysisRun.Status.StartedAt = run.Stamp(request.Task.RunStartedAt)
	analysisRun.Spec.Args = slices.Clone(analysisRun.Spec.Args)
	for i, arg := range analysisRun.Spec.Args {
		if value, secret := values[arg.Name]; secret {
			analysisRun.Spec.Args[i] = v1alpha1.Argument{Name: arg.Name, Value: &value, ValueFrom: arg.ValueFrom}
		}
	}
	attempt.call = providers.Call{
		Metric: metric.Spec, Settings: metric.Settings, Run: &analysisRun, Now: now, Secrets: request.Secrets, Scrubber: attempt.Scrubber,
		Rules: metric.Rules, IdempotencyKey: idempotencyKey(request),
	}
	return attempt, err
}

func idempotencyKey(request Input) string {
	key := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%s", request.Run.UID, request.Task.Number, request.Task.Metric.Name()))
	return hex.EncodeToString(key[:16])
}
