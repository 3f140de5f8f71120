package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube"
)

func (c *cluster) connect(ctx context.Context) []Finding {
	var err error
	if c.Cluster, err = kube.Connect(c.cfg); err != nil {
		return failed(err, "Pass --kubeconfig, or run this in one of assay's pods.")
	}
	review, err := c.Core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return failed(err, "Check the kubeconfig's address and credentials, and any network policy on the way.")
	}
	return passed("%s, as %s", c.REST.Host, review.Status.UserInfo.Username)
}

func (c *cluster) resources(ctx context.Context) []Finding {
	var served metav1.APIResourceList
	err := c.Core.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Into(&served)
	if err != nil && !apierrors.IsNotFound(err) {
		return failed(err, "Check the health of the API server.")
	}
	needed := []string{v1alpha1.AnalysisRuns.Resource, v1alpha1.AnalysisTemplates.Resource}
	if c.cfg.Namespace == "" {
		needed = append(needed, v1alpha1.ClusterAnalysisTemplates.Resource)
	}
	if c.cfg.CreateRuns {
		needed = append(needed, v1alpha1.Rollouts.Resource)
	}
	missing := slices.DeleteFunc(slices.Clone(needed), func(name string) bool {
		return slices.ContainsFunc(served.APIResources, func(resource metav1.APIResource) bool { return resource.Name == name })
	})
	if len(missing) > 0 {
		return failed(fmt.Errorf("%s has no %s", v1alpha1.GroupVersion, strings.Join(missing, ", ")),
			"Install the CRDs of Argo Rollouts. In a cluster without Rollouts, the chart's value crds.install will do.")
	}
	return passed("%s", strings.Join(needed, ", "))
}
