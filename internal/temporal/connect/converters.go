package connect

import (
	"context"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// Configure makes a client encrypt and decrypt its payloads and failures with the keys. It wraps
// the options' data converter, if they have one.
func (k Keys) Configure(options *client.Options) { k.configure(options, false) }

func (k Keys) configure(options *client.Options, decryptOnly bool) {
	plain := options.DataConverter
	if plain == nil {
		plain = converter.GetDefaultDataConverter()
	}
	var codec converter.PayloadCodec = k
	if decryptOnly {
		codec = decryptingOnly{k}
	}
	outside := converter.NewCodecDataConverter(plain, codec)
	options.DataConverter = workflowAware{DataConverter: outside, inWorkflow: converter.NewCodecDataConverter(plain, failingTheTask{codec})}
	options.FailureConverter = temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{
		DataConverter:          outside,
		EncodeCommonAttributes: len(k) > 0 && !decryptOnly,
	})
}

// decryptingOnly lets every process be given a key before any of them encrypts with it.
type decryptingOnly struct{ Keys }

func (decryptingOnly) Encode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	return payloads, nil
}

// failingTheTask is the codec of workflow code. An error there would fail the workflow, drop a signal
// or take another path than the history did. A panic fails only the workflow task, which Temporal
// then gives to a worker that may have the key.
type failingTheTask struct{ converter.PayloadCodec }

func (c failingTheTask) Decode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	decoded, err := c.PayloadCodec.Decode(payloads)
	if err != nil {
		panic(err)
	}
	return decoded, nil
}

// workflowAware is a data converter that hands workflow code another one.
type workflowAware struct {
	converter.DataConverter
	inWorkflow converter.DataConverter
}

var _ workflow.ContextAware = workflowAware{}

func (c workflowAware) WithWorkflowContext(workflow.Context) converter.DataConverter {
	return c.inWorkflow
}

func (c workflowAware) WithContext(context.Context) converter.DataConverter { return c }
