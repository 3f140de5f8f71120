package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/contract"
)

const secretPath = "/services/T0/B0/s3cr3t"

var failed = Notice{
	Event: config.EventRunNotPassed, Phase: "Failed", Cause: "errors were 0.5 > 0.01", Link: "https://pages.test/r/abc",
	RunRef: contract.RunRef{Namespace: "shop", Name: "cart-1", UID: "u1", Rollout: "cart", Revision: "4", Stage: "step 2"},
}

// eventStore holds one Event, with the API server's rules for creation and for conflicts.
type eventStore struct {
	typedcorev1.EventInterface
	mu        sync.Mutex
	event     corev1.Event
	version   int
	forbidden bool
}

func (s *eventStore) Events(string) typedcorev1.EventInterface { return s }

func (s *eventStore) Get(context.Context, string, metav1.GetOptions) (*corev1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.forbidden:
		return nil, apierrors.NewForbidden(corev1.Resource("events"), "", io.EOF)
	case s.version == 0:
		return &corev1.Event{}, apierrors.NewNotFound(corev1.Resource("events"), "")
	}
	return s.event.DeepCopy(), nil
}

func (s *eventStore) Create(_ context.Context, event *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.version > 0 {
		return nil, apierrors.NewAlreadyExists(corev1.Resource("events"), "")
	}
	return s.store(*event), nil
}

func (s *eventStore) Patch(_ context.Context, _ string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	patched := s.event
	if err := json.Unmarshal(patch, &patched); err != nil || patched.ResourceVersion != s.event.ResourceVersion {
		return nil, apierrors.NewConflict(corev1.Resource("events"), "", err)
	}
	return s.store(patched), nil
}

func (s *eventStore) store(event corev1.Event) *corev1.Event {
	s.version++
	event.ResourceVersion = strconv.Itoa(s.version)
	s.event = event
	return &event
}

func (s *eventStore) await(t *testing.T, reason, eventType string) (event *corev1.Event) {
	t.Helper()
	require.Eventually(t, func() bool {
		event, _ = s.Get(t.Context(), "", metav1.GetOptions{})
		return event.Reason == reason && event.Type == eventType
	}, time.Minute, 5*time.Millisecond)
	return event
}

// receiver answers with the statuses in turn, and then with 200.
func receiver(t *testing.T, statuses ...int) (config.Webhook, chan []byte) {
	bodies, replies := make(chan []byte, 100), make(chan int, len(statuses))
	for _, status := range statuses {
		replies <- status
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		select {
		case status := <-replies:
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "no such hook: "+r.URL.Path, status)
		default:
		}
	}))
	t.Cleanup(server.Close)
	return config.Webhook{Name: "team", URL: server.URL + secretPath}, bodies
}

// sending starts a notifier with the notice. Its stop returns the log.
func sending(t *testing.T, webhook config.Webhook, events *eventStore, adjust ...func(*Notifier)) (stop func() string) {
	var log bytes.Buffer
	n := New([]config.Webhook{webhook}, events, slog.New(slog.NewTextHandler(&log, nil)))
	for _, change := range adjust {
		change(n)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.Send(failed)
	n.Send(failed)
	return func() string {
		cancel()
		running.Wait()
		return log.String()
	}
}

func TestSeveralNotifiersRetryAndDeliverOnce(t *testing.T) {
	t.Parallel()
	webhook, bodies := receiver(t, http.StatusTooManyRequests, http.StatusBadGateway)
	events := &eventStore{}
	stops := []func() string{sending(t, webhook, events), sending(t, webhook, events), sending(t, webhook, events)}
	events.await(t, reasonSent, corev1.EventTypeNormal)
	for _, stop := range stops {
		assert.NotContains(t, stop(), "s3cr3t")
	}
	require.Len(t, bodies, 3, "two refusals and one delivery")
	assert.JSONEq(t, `{"unfurl_links": false, "unfurl_media": false,
		"text": "Rollout shop/cart (revision 4, step 2) has an analysis that ended Failed: errors were 0.5 &gt; 0.01\n`+"`assay get cart-1 -n shop`"+`\nhttps://pages.test/r/abc",
		"assay": {"event": "run-not-passed", "namespace": "shop", "name": "cart-1", "uid": "u1", "rollout": "cart", "revision": "4",
			"stage": "step 2", "phase": "Failed", "cause": "errors were 0.5 > 0.01", "link": "https://pages.test/r/abc"}}`, string(<-bodies))
}

func TestAnotherNotifierTakesOverFromOneThatStopped(t *testing.T) {
	t.Parallel()
	broken, _ := receiver(t, 503, 503, 503, 503, 503, 503, 503)
	events := &eventStore{}
	stop := sending(t, broken, events)
	events.await(t, reasonPending, corev1.EventTypeWarning)
	stop()

	mended, bodies := receiver(t)
	defer sending(t, mended, events, func(n *Notifier) { n.claims.lifetime = 2 * time.Second })()
	events.await(t, reasonSent, corev1.EventTypeNormal)
	assert.Len(t, bodies, 1)
}

func TestANoticeIsSentEvenIfItCannotBeRecorded(t *testing.T) {
	t.Parallel()
	webhook, bodies := receiver(t)
	webhook.URLFile = filepath.Join(t.TempDir(), "url")
	require.NoError(t, os.WriteFile(webhook.URLFile, []byte("\ufeff"+webhook.URL+"\r\n"), 0o600))
	webhook.URL = ""
	stop := sending(t, webhook, &eventStore{forbidden: true})
	require.Eventually(t, func() bool { return len(bodies) == 1 }, time.Minute, 5*time.Millisecond)
	assert.Contains(t, stop(), "another starter may send it too")
}

func TestADroppedNoticeSaysWhyAndNeverShowsTheURL(t *testing.T) {
	t.Parallel()
	gone, _ := receiver(t, http.StatusNotFound)
	moved, _ := receiver(t, http.StatusFound)
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	malformed := filepath.Join(t.TempDir(), "url")
	require.NoError(t, os.WriteFile(malformed, []byte("http://%"+secretPath), 0o600))
	for cause, webhook := range map[string]config.Webhook{
		"HTTP 404":                   gone,
		"HTTP 302":                   moved,
		"certificate is not trusted": {URL: untrusted.URL + secretPath},
		"does not hold an http":      {URLFile: malformed},
		"no such file":               {URLFile: filepath.Join(t.TempDir(), secretPath)},
	} {
		events := &eventStore{}
		stop := sending(t, webhook, events, func(n *Notifier) {
			if webhook.Name == "" { // the other failures are temporary
				n.giveUpAfter = 0
			}
		})
		told := events.await(t, reasonDropped, corev1.EventTypeWarning).Message + stop()
		assert.Contains(t, told, cause)
		assert.NotContains(t, told, "s3cr3t")
		assert.NotContains(t, told, "127.0.0.1")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	hostile := failed
	hostile.Cause = "<!channel> <https://phish.test|sign in> &\nhttps://second.line"
	body, err := hostile.body()
	require.NoError(t, err)
	var message struct{ Text string }
	require.NoError(t, json.Unmarshal(body, &message))
	assert.Contains(t, message.Text, "&lt;!channel&gt; &lt;https://phish.test|sign in&gt; &amp;")
	assert.NotContains(t, message.Text, "\nhttps://second.line")
}
