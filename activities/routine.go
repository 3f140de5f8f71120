package activities

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/taskreply"
)

// routineWriter writes the routine progress that workflows hand over. It waits until Temporal has
// stored the workflow task, so a status never shows a measurement that the history lacks.
type routineWriter struct {
	*Activities
	// frequent keeps to worker.status-rate. A run in infrequent has nothing to gain by waiting.
	frequent, infrequent *progressQueue
	// latest maps a workflow id to its *progressNote, until that is written.
	latest sync.Map
}

type progressNote struct {
	contract.Progress
	// stored says that the history backs the progress. Otherwise the workflow is asked for its status.
	stored bool
}

func newRoutineWriter(a *Activities) *routineWriter {
	w := &routineWriter{Activities: a}
	w.frequent = newProgressQueue(a.opts.Config.Worker.StatusRate, w.writeLatest)
	w.infrequent = newProgressQueue(math.MaxInt32, w.writeLatest)
	go w.frequent.serve(a.lifetime)
	go w.infrequent.serve(a.lifetime)
	return w
}

// note is the activity that takes a workflow's progress.
func (w *routineWriter) note(ctx context.Context, progress contract.Progress) error {
	id := workflowID(ctx)
	taskreply.Await(id, func(stored bool) { w.add(id, &progressNote{progress, stored}) })
	return nil
}

// noteByQuery serves the quick measurements of Rules1, whose workflows hand nothing over.
func (w *routineWriter) noteByQuery(workflowID string) {
	w.add(workflowID, &progressNote{Progress: contract.Progress{Frequent: true}})
}

func (w *routineWriter) add(workflowID string, note *progressNote) {
	w.latest.Store(workflowID, note)
	if note.Frequent {
		w.frequent.note(workflowID)
	} else {
		w.infrequent.note(workflowID)
	}
}

// drain gives a stopping worker a moment to write the progress that no measurement would soon replace.
func (w *routineWriter) drain() {
	for deadline, waiting := time.Now().Add(2*time.Second), true; waiting && time.Now().Before(deadline); {
		waiting = false
		w.latest.Range(func(_, note any) bool {
			waiting = !note.(*progressNote).Frequent
			return !waiting
		})
		if waiting {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func (w *routineWriter) writeLatest(ctx context.Context, workflowID string) error {
	note, waiting := w.latest.Load(workflowID)
	if !waiting {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*apiTimeout)
	defer cancel()
	p, err := w.storedPublication(ctx, workflowID, note.(*progressNote))
	// A verdict is the workflow's own to write, with its Events.
	if err == nil && p.Status.Phase == v1alpha1.PhaseRunning && (w.statuses == nil || !w.statuses.Wrote(p)) {
		var receipt contract.Receipt
		if receipt, _, err = w.write(ctx, p, workflowID, "routine"); err == nil && receipt.Result != contract.Landed {
			err = w.opts.Client.SignalWorkflow(ctx, workflowID, "", contract.SignalPublish, nil)
		}
	}
	if _, closed := errors.AsType[*serviceerror.NotFound](err); closed || err == nil {
		w.latest.CompareAndDelete(workflowID, note)
		return nil
	}
	w.opts.Logger.Debug("Routine progress is not written yet", "workflow_id", workflowID, "error", err)
	return err
}

func (w *routineWriter) storedPublication(ctx context.Context, workflowID string, note *progressNote) (p contract.Publication, err error) {
	if note.stored {
		return note.Publication, nil
	}
	// Temporal answers a query only from what it has stored.
	answer, err := w.opts.Client.QueryWorkflow(ctx, workflowID, "", contract.QueryPublication)
	if err == nil {
		err = answer.Get(&p)
	}
	return p, err
}
