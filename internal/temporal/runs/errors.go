package runs

import (
	"errors"

	"go.temporal.io/api/serviceerror"
)

// IsNotFound reports whether a workflow is missing. A signal or a cancellation gets the same error
// for a workflow that has closed.
func IsNotFound(err error) bool {
	_, missing := errors.AsType[*serviceerror.NotFound](err)
	return missing
}

// IsAlreadyStarted reports whether Temporal refused a start because the workflow id is taken.
func IsAlreadyStarted(err error) bool {
	_, started := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
	return started
}
