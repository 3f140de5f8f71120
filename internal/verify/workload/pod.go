package workload

import (
	"hash/fnv"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// Leaving reports whether the cluster is removing the pod, as in a scale-down, a drain, an eviction
// or a node's shutdown. What happens to such a pod says nothing about its release.
func Leaving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || Condition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue ||
		(pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "") || pod.Status.Reason == "NodeLost"
}

// Condition returns one of the pod's conditions, or the zero value.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// Containers returns the statuses of the pod's init and ordinary containers, less the ignored ones.
func Containers(pod *corev1.Pod, ignored []string) []corev1.ContainerStatus {
	return slices.DeleteFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(status corev1.ContainerStatus) bool { return slices.Contains(ignored, status.Name) })
}

// Key is a short name for a pod's container, or with no container for the pod, to use in carried state.
func Key(pod *corev1.Pod, container string) string {
	hash := fnv.New64a()
	hash.Write([]byte(string(pod.UID) + "/" + pod.Name + "/" + container))
	return strconv.FormatUint(hash.Sum64()>>20, 36)
}

// CountReady counts the pods that a Service would send requests to.
func CountReady(pods []corev1.Pod) (ready int) {
	for i := range pods {
		if !Leaving(&pods[i]) && Condition(&pods[i], corev1.PodReady).Status == corev1.ConditionTrue {
			ready++
		}
	}
	return ready
}

// Container returns the spec of one of the pod's containers, or the zero value.
func Container(pod *corev1.Pod, name string) (spec corev1.Container, isInit bool) {
	named := func(c corev1.Container) bool { return c.Name == name }
	if i := slices.IndexFunc(pod.Spec.InitContainers, named); i >= 0 {
		return pod.Spec.InitContainers[i], true
	}
	if i := slices.IndexFunc(pod.Spec.Containers, named); i >= 0 {
		return pod.Spec.Containers[i], false
	}
	return corev1.Container{}, false
}
