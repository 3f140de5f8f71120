package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/assay/assay/config"
)

// Notifier delivers notices. Several may be given the same one: they agree through an Event on
// the run, so that one delivers it and another takes over if that one stops.
type Notifier struct {
	webhooks []*destination
	claims   claims
	logger   *slog.Logger
	// accepted holds the deliveries that were queued here, so that a repeated notice costs no request.
	accepted *lru.Cache[string, struct{}]
	// giveUpAfter is MaxAge, except in tests.
	giveUpAfter time.Duration
	// Calls counts the outcome of each call.
	Calls *prometheus.CounterVec
}

// destination has a queue of its own, so that a dead webhook delays no other.
type destination struct {
	config.Webhook
	queue workqueue.TypedDelayingInterface[*delivery]
}

// delivery is one notice on its way to one webhook.
type delivery struct {
	// name is that of its Event, and the same in every process.
	name     string
	notice   Notice
	queuedAt time.Time
	backoff  time.Duration
	// claimVersion is the Event's resourceVersion after this process last wrote it.
	claimVersion string
}

const (
	firstBackoff      = time.Second
	longestBackoff    = 30 * time.Second
	callersPerWebhook = 2
)

// The values of the label "result" of Calls.
const (
	resultSent    = "sent"
	resultRetried = "retried"
	resultDropped = "dropped"
)

// New returns a notifier, which delivers nothing until Run is called.
func New(webhooks []config.Webhook, events typedcorev1.EventsGetter, logger *slog.Logger) *Notifier {
	accepted, _ := lru.New[string, struct{}](1 << 14) // only a size below one fails
	n := &Notifier{
		claims: claims{events: events, lifetime: claimLifetime}, logger: logger, accepted: accepted, giveUpAfter: MaxAge,
		Calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "assay_webhook_calls_total", Help: "Calls of a webhook, by whether the notice was sent, will be retried, or was dropped.",
		}, []string{"webhook", "result"}),
	}
	for _, webhook := range webhooks {
		n.webhooks = append(n.webhooks, &destination{webhook, workqueue.NewTypedDelayingQueue[*delivery]()})
		n.Calls.WithLabelValues(webhook.Name, resultDropped) // so that an alert sees the first increase
	}
	return n
}

// Send queues a notice for each webhook that wants it. It returns at once, and a repeat does nothing.
func (n *Notifier) Send(notice Notice) {
	for _, webhook := range n.webhooks {
		if !webhook.Wants(notice.Event, notice.Namespace) {
			continue
		}
		digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{webhook.Name, string(notice.Event), notice.Metric, notice.Occasion}))
		name := fmt.Sprintf("assay.%s.webhook-%x", notice.UID, digest[:8])
		if repeated, _ := n.accepted.ContainsOrAdd(name, struct{}{}); !repeated {
			webhook.queue.Add(&delivery{name: name, notice: notice, queuedAt: time.Now()})
		}
	}
}

// Run delivers notices until the context ends.
func (n *Notifier) Run(ctx context.Context) {
	var callers sync.WaitGroup
	defer callers.Wait()
	for _, webhook := range n.webhooks {
		context.AfterFunc(ctx, webhook.queue.ShutDown)
		for range callersPerWebhook {
			callers.Go(func() { n.serve(ctx, webhook) })
		}
	}
}

func (n *Notifier) serve(ctx context.Context, webhook *destination) {
	for {
		d, stopped := webhook.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		// A shutdown lets the call finish and be recorded. Otherwise another starter would repeat it.
		attemptCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*postTimeout)
		if wait := n.attempt(attemptCtx, webhook.Webhook, d); wait > 0 {
			webhook.queue.AddAfter(d, wait)
		}
		cancel()
		webhook.queue.Done(d)
	}
}

// attempt returns how long to wait before the next one, or zero if none is needed.
func (n *Notifier) attempt(ctx context.Context, webhook config.Webhook, d *delivery) time.Duration {
	logger := n.logger.With("run", d.notice.Namespace+"/"+d.notice.Name, "webhook", webhook.Name, "event", d.notice.Event)
	subject := fmt.Sprintf("The notice %s for the webhook %q", d.notice.Event, webhook.Name)
	d.backoff = min(max(2*d.backoff, firstBackoff), longestBackoff)

	err := n.claims.take(ctx, d, subject+" is being sent")
	claimed := err == nil
	switch {
	case errors.Is(err, errSettled):
		return 0
	case errors.Is(err, errClaimed):
		return n.claims.lifetime / 4
	case err != nil:
		// Telling someone twice is better than telling nobody.
		logger.Warn("cannot record the notice in an Event, so another starter may send it too", "error", err)
	}

	err = post(ctx, webhook, d.name, d.notice)
	refusal, answered := errors.AsType[statusError](err)
	wait, result, reason, message := time.Duration(0), resultSent, reasonSent, subject+" was sent"
	switch {
	case err == nil:
		logger.Info("called the webhook")
	case (answered && !refusal.temporary()) || time.Since(d.queuedAt) > n.giveUpAfter:
		result, reason, message = resultDropped, reasonDropped, fmt.Sprintf("%s was dropped: %v", subject, err)
		logger.Error("dropped the notice", "error", err)
	default:
		wait = max(d.backoff, min(refusal.retryAfter, 10*longestBackoff))
		result, reason, message = resultRetried, reasonPending, fmt.Sprintf("%s will be retried: %v", subject, err)
		logger.Warn("cannot call the webhook; will retry", "error", err)
	}
	n.Calls.WithLabelValues(webhook.Name, result).Inc()
	if claimed {
		if err := n.claims.record(ctx, d, reason, message); err != nil {
			logger.Warn("cannot record the call in its Event, so another starter may repeat it", "error", err)
		}
	}
	return wait
}
