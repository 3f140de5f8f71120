package layout

import (
	"time"

	dc "go.temporal.io/server/common/dynamicconfig"
)

// unlimited is a rate or a count that one host never reaches.
const unlimited = 1_000_000

func tuning() dc.StaticClient {
	return dc.StaticClient{
		// A timer fires up to this much late, and each queue is read at most this often.
		dc.TimerProcessorMaxTimeShift.Key():  50 * time.Millisecond,
		dc.TimerProcessorMaxPollRPS.Key():    20,
		dc.TransferProcessorMaxPollRPS.Key(): 40,

		// After each read the server sorts all timers within this time, to find the next. The default is 5 min.
		dc.TimerProcessorMaxPollInterval.Key(): 2 * time.Second,

		// By default the server treats a queue as stuck if it is read three times in a second, and as overloaded with
		// 500 tasks pending. It then moves tasks to a second reader, which waits seconds for its turn at the rates
		// above.
		dc.QueueReaderStuckCriticalAttempts.Key(): 0,
		dc.QueueMoveGroupTaskCountBase.Key():      unlimited,

		// A queue keeps track of finished tasks until its next acknowledgement, by default every 30 s. With one shard,
		// that soon takes a tenth of the CPU and then trips the limit on pending tasks.
		dc.TimerProcessorUpdateAckInterval.Key():      2 * time.Second,
		dc.TransferProcessorUpdateAckInterval.Key():   2 * time.Second,
		dc.VisibilityProcessorUpdateAckInterval.Key(): 2 * time.Second,

		// Each saves a trip through the matching service.
		dc.EnableEagerWorkflowStart.Key():            true,
		dc.EnableActivityEagerExecution.Key():        true,
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// History events then pass between the services without being decoded on the way.
		dc.SendRawHistoryBetweenInternalServices.Key(): true,

		// These limits divide a cluster among tenants, and this server has only one.
		dc.FrontendRPS.Key():                                         unlimited,
		dc.FrontendMaxNamespaceRPSPerInstance.Key():                  unlimited,
		dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():        unlimited,
		dc.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key(): unlimited,
		dc.FrontendPersistenceMaxQPS.Key():                           unlimited,
		dc.HistoryRPS.Key():                                          unlimited,
		dc.HistoryPersistenceMaxQPS.Key():                            unlimited,
		dc.MatchingRPS.Key():                                         unlimited,
		dc.MatchingPersistenceMaxQPS.Key():                           unlimited,

		// The defaults, 512 goroutines each and 128,000 workflows, are for far larger hosts.
		dc.TimerProcessorSchedulerWorkerCount.Key():      64,
		dc.TransferProcessorSchedulerWorkerCount.Key():   64,
		dc.VisibilityProcessorSchedulerWorkerCount.Key(): 16,
		dc.HistoryCacheHostLevelMaxSize.Key():            16_000,

		// These two need the worker service.
		dc.EnableParentClosePolicyWorker.Key(): false,
		dc.FrontendEnableBatcher.Key():         false,
		// This feature searches every payload for references to external storage, which assay never uses.
		dc.ExternalPayloadsEnabled.Key(): false,
		// The version check would send a report to Temporal's makers.
		dc.EnableServerVersionCheck.Key(): false,
	}
}
