package plugin

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	goplugin "github.com/hashicorp/go-plugin"

	"github.com/assay/assay/api/v1alpha1"
)

// TestMain makes the test binary a plugin when a host starts it.
func TestMain(m *testing.M) {
	if os.Getenv(handshake.MagicCookieKey) == "" {
		m.Run()
		return
	}
	goplugin.Serve(&goplugin.ServeConfig{HandshakeConfig: handshake, Plugins: goplugin.PluginSet{serviceName: &fake{}}})
}

// Refusal is exported because net/rpc serves no other reply.
type Refusal rpcError

// fake does what its metric's body says. Its one argument is a file that makes InitPlugin fail.
type fake struct {
	bareClient
	initialised bool
}

func (f *fake) Server(*goplugin.MuxBroker) (any, error) { return f, nil }

func (f *fake) InitPlugin(_ any, refusal *Refusal) error {
	if os.Remove(os.Args[1]) == nil {
		refusal.ErrorString = "not today"
	}
	f.initialised = refusal.ErrorString == ""
	return nil
}

func (f *fake) Run(boxed any, m *v1alpha1.Measurement) error {
	args := boxed.(*runArgs)
	var order string
	if err := json.Unmarshal(args.Metric.Provider.Plugin[fakeName], &order); err != nil {
		return err
	}
	switch order {
	case "crash":
		panic("cannot use " + *args.AnalysisRun.Spec.Args[0].Value)
	case "hang":
		time.Sleep(time.Hour)
	}
	*m = v1alpha1.Measurement{Phase: v1alpha1.PhaseRunning, Value: strconv.Itoa(os.Getpid()), Metadata: map[string]string{
		"seen": fmt.Sprintln(f.initialised, args.AnalysisRun.ObjectMeta.Name, *args.AnalysisRun.Spec.Args[0].Value, args.Metric.SuccessCondition),
	}}
	return nil
}

func (*fake) Resume(boxed any, m *v1alpha1.Measurement) error {
	*m = boxed.(*continueArgs).Measurement
	m.Phase = v1alpha1.PhaseSuccessful
	return nil
}

func (*fake) Terminate(_ any, m *v1alpha1.Measurement) error {
	m.Phase = v1alpha1.PhaseInconclusive
	return nil
}

func (*fake) GarbageCollect(boxed any, refusal *Refusal) error {
	if limit := boxed.(*collectArgs).Limit; limit != 10 {
		refusal.ErrorString = fmt.Sprint("odd limit ", limit)
	}
	return nil
}

func (*fake) GetMetadata(boxed any, metadata *map[string]string) error {
	*metadata = map[string]string{"metric": boxed.(*metadataArgs).Metric.Name}
	return nil
}
