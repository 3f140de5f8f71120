package releases

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// containerRun is one life of a pod's container.
type containerRun struct {
	started, ready, ended time.Time
	exitCode              int32
	// lastWords is the error that it logs as it exits.
	lastWords string
}

const oomExitCode, readinessGate = 137, "example.com/registered"

func (p *Pod) lastRun() *containerRun { return &p.runs[len(p.runs)-1] }

// restarts is how often the container has been restarted by a time.
func (p *Pod) restarts(t time.Time) (count int) {
	for count+1 < len(p.runs) && !p.runs[count+1].started.After(t) {
		count++
	}
	return count
}

func (p *Pod) runAt(t time.Time) containerRun { return p.runs[p.restarts(t)] }

// Running reports whether the pod's container runs at a time.
func (p *Pod) Running(t time.Time) bool {
	run := p.runAt(t)
	return !p.noImage && span{run.started, run.ended}.has(t) && t.Before(p.evicted) && t.Before(p.deleted)
}

func (p *Pod) containersReady(t time.Time) bool { return p.Running(t) && !t.Before(p.runAt(t).ready) }

func (p *Pod) ready(t time.Time) bool { return p.containersReady(t) && !p.gateClosed }

// crash makes the container exit at a time, and again after each further lifetime, with the kubelet's back-off.
func (p *Pod) crash(at time.Time, lifetime time.Duration, exitCode int32, lastWords string) {
	startUp := p.lastRun().ready.Sub(p.lastRun().started)
	for backOff := 10 * time.Second; at.Before(Start.Add(time.Hour)); backOff = min(2*backOff, 5*time.Minute) {
		run := p.lastRun()
		run.ended, run.exitCode, run.lastWords = at, exitCode, lastWords
		started := at.Add(backOff)
		p.runs = append(p.runs, containerRun{started: started, ready: started.Add(startUp), ended: never})
		at = started.Add(startUp + lifetime)
	}
}

// object is the pod as the API server shows it at a time.
func (p *Pod) object(t time.Time) corev1.Pod {
	limits := corev1.ResourceList{
		corev1.ResourceMemory: *resource.NewQuantity(MemoryLimit, resource.BinarySI), corev1.ResourceCPU: *resource.NewQuantity(CPULimit, resource.DecimalSI),
	}
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: p.Name, Namespace: Namespace, UID: types.UID(p.Name), CreationTimestamp: metav1.NewTime(p.Created), Labels: map[string]string{"app": Workload},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: p.Name[:len(CanarySet)], Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "node", RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{
			Name: Container, Image: Workload, Resources: corev1.ResourceRequirements{Limits: limits},
			ReadinessProbe: &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 3},
		}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.NewTime(p.Created)), ContainerStatuses: []corev1.ContainerStatus{p.containerStatus(t)}},
	}
	changed := p.Created
	for _, run := range p.runs {
		for _, at := range []time.Time{run.ready, run.ended} {
			if run.ready.Before(run.ended) && !at.After(t) && !p.noImage {
				changed = at
			}
		}
	}
	pod.Status.Conditions = []corev1.PodCondition{
		condition(corev1.PodScheduled, true, p.Created), condition(corev1.PodInitialized, true, p.Created),
		condition(corev1.ContainersReady, p.containersReady(t), changed), condition(corev1.PodReady, p.ready(t), changed),
	}
	switch {
	case p.noImage || t.Before(p.runs[0].started):
		pod.Status.Phase = corev1.PodPending
	case p.gateClosed:
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: readinessGate}}
		pod.Status.Conditions[3].LastTransitionTime, pod.Status.Conditions[3].Reason = metav1.NewTime(p.Created), "ReadinessGatesNotReady"
		pod.Status.Conditions = append(pod.Status.Conditions, condition(readinessGate, false, p.Created))
	case !t.Before(p.evicted):
		pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "Evicted"
		pod.Status.Message = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "
	}
	return pod
}

func condition(kind corev1.PodConditionType, holds bool, changed time.Time) corev1.PodCondition {
	status := corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	return corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(changed)}
}

func (p *Pod) containerStatus(t time.Time) corev1.ContainerStatus {
	restarts, run := p.restarts(t), p.runAt(t)
	status := corev1.ContainerStatus{Name: Container, Image: Workload, RestartCount: int32(restarts), Ready: p.containersReady(t), Started: new(p.Running(t))}
	if restarts > 0 {
		status.LastTerminationState.Terminated = p.runs[restarts-1].end()
	}
	switch {
	case t.Before(run.started):
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case p.noImage:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", Workload)}
	case !t.Before(p.evicted):
		status.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: oomExitCode, Reason: "ContainerStatusUnknown"}
	case p.Running(t):
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(run.started)}
	default:
		status.State.Waiting, status.LastTerminationState.Terminated = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}, run.end()
	}
	return status
}

func (r containerRun) end() *corev1.ContainerStateTerminated {
	reason := "Error"
	if r.exitCode == oomExitCode {
		reason = "OOMKilled"
	}
	return &corev1.ContainerStateTerminated{ExitCode: r.exitCode, Reason: reason, StartedAt: metav1.NewTime(r.started), FinishedAt: metav1.NewTime(r.ended)}
}
