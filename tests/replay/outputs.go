package replay

import (
	"encoding/json"
	"errors"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// output is one thing that a workflow sent to Temporal. Values are its payloads, as decoded JSON.
type output struct {
	What   string
	Values []any
}

func newOutput(what string, payloads *commonpb.Payloads) output {
	o := output{What: what}
	for _, payload := range payloads.GetPayloads() {
		var value any
		if json.Unmarshal(payload.GetData(), &value) != nil {
			value = string(payload.GetData())
		}
		o.Values = append(o.Values, inTodaysForm(value))
	}
	return o
}

// inTodaysForm undoes the forms of release 0.3.0 that contract/stored.go reads.
func inTodaysForm(value any) any {
	if list, isList := value.([]any); isList && len(list) == 1 {
		value = list[0]
	}
	if object, isObject := value.(map[string]any); isObject {
		if request, found := object["request"]; found {
			object["request"] = inTodaysForm(request)
		}
		if checkpoint, _ := object["checkpoint"].(map[string]any); checkpoint["versionedState"] != nil {
			checkpoint["state"] = checkpoint["versionedState"]
			delete(checkpoint, "versionedState")
		}
	}
	return value
}

func timerOutput(length time.Duration) output { return output{What: "timer of " + length.String()} }

func failureOutput(failure *failurepb.Failure) output {
	info := failure.GetApplicationFailureInfo()
	return newOutput("failure "+info.GetType()+": "+failure.GetMessage(), info.GetDetails())
}

// storedOutputs lists the outputs that a history holds, in order.
func storedOutputs(history *historypb.History) (outputs []output) {
	for _, event := range history.Events {
		switch e := event.Attributes.(type) {
		case *historypb.HistoryEvent_ActivityTaskScheduledEventAttributes:
			activity := e.ActivityTaskScheduledEventAttributes
			outputs = append(outputs, newOutput("activity "+activity.GetActivityType().GetName(), activity.GetInput()))
		case *historypb.HistoryEvent_StartChildWorkflowExecutionInitiatedEventAttributes:
			child := e.StartChildWorkflowExecutionInitiatedEventAttributes
			outputs = append(outputs, newOutput("child workflow "+child.GetWorkflowType().GetName(), child.GetInput()))
		case *historypb.HistoryEvent_TimerStartedEventAttributes:
			outputs = append(outputs, timerOutput(e.TimerStartedEventAttributes.GetStartToFireTimeout().AsDuration()))
		case *historypb.HistoryEvent_WorkflowExecutionCompletedEventAttributes:
			outputs = append(outputs, newOutput("result", e.WorkflowExecutionCompletedEventAttributes.GetResult()))
		case *historypb.HistoryEvent_WorkflowExecutionFailedEventAttributes:
			outputs = append(outputs, failureOutput(e.WorkflowExecutionFailedEventAttributes.GetFailure()))
		case *historypb.HistoryEvent_WorkflowExecutionContinuedAsNewEventAttributes:
			outputs = append(outputs, newOutput("continue as new", e.WorkflowExecutionContinuedAsNewEventAttributes.GetInput()))
		}
	}
	return outputs
}

// recorder is an interceptor that lists the outputs of a replayed workflow, in order.
type recorder struct {
	interceptor.WorkerInterceptorBase
	outputs []output
}

func (r *recorder) add(what string, values ...any) {
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(values...)
	if err != nil {
		what += " that cannot be encoded: " + err.Error()
	}
	r.outputs = append(r.outputs, newOutput(what, payloads))
}

func (r *recorder) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, recorder: r}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	*recorder
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&outbound{WorkflowOutboundInterceptorBase: interceptor.WorkflowOutboundInterceptorBase{Next: next}, recorder: i.recorder})
}

func (i *inbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	result, err := i.Next.ExecuteWorkflow(ctx, in)
	if next, continued := errors.AsType[*workflow.ContinueAsNewError](err); continued {
		i.outputs = append(i.outputs, newOutput("continue as new", next.Input))
	} else if err != nil {
		i.outputs = append(i.outputs, failureOutput(temporal.GetDefaultFailureConverter().ErrorToFailure(err)))
	} else {
		i.add("result", result)
	}
	return result, err
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	*recorder
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	o.add("activity "+name, args...)
	return o.Next.ExecuteActivity(ctx, name, args...)
}

func (o *outbound) ExecuteChildWorkflow(ctx workflow.Context, name string, args ...any) workflow.ChildWorkflowFuture {
	o.add("child workflow "+name, args...)
	return o.Next.ExecuteChildWorkflow(ctx, name, args...)
}

func (o *outbound) NewTimerWithOptions(ctx workflow.Context, length time.Duration, options workflow.TimerOptions) workflow.Future {
	// The SDK asks Temporal for no timer that is already due.
	if length > 0 {
		o.outputs = append(o.outputs, timerOutput(length))
	}
	return o.Next.NewTimerWithOptions(ctx, length, options)
}
