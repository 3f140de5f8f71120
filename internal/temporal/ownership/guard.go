package ownership

import (
	"context"
	"errors"
	"reflect"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/sdk/interceptor"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
)

const checkTimeout = 5 * time.Second

// Guard is a worker interceptor that fails each activity of another cluster's run, so that Temporal
// retries it on another worker. That includes plain measurements, because an address such as
// prometheus.monitoring names a different server in each cluster.
type Guard struct {
	interceptor.WorkerInterceptorBase
	checker *Checker
	// ours holds the UIDs of the runs that have passed the check.
	ours *lru.Cache[string, struct{}]
}

// NewGuard returns the guard of a worker.
func NewGuard(checker *Checker) *Guard {
	ours, _ := lru.New[string, struct{}](1 << 15) // only a size below one fails
	return &Guard{checker: checker, ours: ours}
}

// InterceptActivity implements interceptor.WorkerInterceptor.
func (g *Guard) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &guardedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, g}
}

type guardedActivity struct {
	interceptor.ActivityInboundInterceptorBase
	guard *Guard
}

func (a *guardedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	for _, input := range in.Args {
		if run, found := runOf(reflect.ValueOf(input)); found {
			if err := a.guard.admit(ctx, run); err != nil {
				return nil, err
			}
		}
	}
	return a.Next.ExecuteActivity(ctx, in)
}

// runOf finds the run in an activity's input by its type, so that a new activity is guarded too.
func runOf(input reflect.Value) (contract.RunRef, bool) {
	if input.Kind() != reflect.Struct || !input.CanInterface() {
		return contract.RunRef{}, false
	}
	if run, found := reflect.TypeAssert[contract.RunRef](input); found {
		return run, true
	}
	for i := range input.NumField() {
		if run, found := runOf(input.Field(i)); found {
			return run, true
		}
	}
	return contract.RunRef{}, false
}

func (g *Guard) admit(ctx context.Context, run contract.RunRef) error {
	if _, checked := g.ours.Get(run.UID); checked || run.Origin == contract.Standalone {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	match, err := g.checker.Match(ctx, run.ClusterID)
	if err == nil && match != kube.SameCluster {
		// An object with the run's UID proves more than any mark.
		_, err = g.checker.Cluster.GetRun(ctx, run)
	}
	switch {
	case errors.Is(err, kube.ErrGone):
		err = g.checker.ConfirmDeleted(ctx, run)
	case apierrors.IsForbidden(err) && match == kube.OtherCluster:
		return ErrOtherCluster
	case apierrors.IsForbidden(err):
		return nil // the activity fails by itself if it needs the object
	}
	if err == nil {
		g.ours.Add(run.UID, struct{}{})
	}
	return err
}
