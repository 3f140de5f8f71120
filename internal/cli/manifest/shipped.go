package manifest

import (
	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/deploy"
)

// Shipped returns the template of that name that assay's chart installs, or nil. Files may refer
// to one without holding it.
func Shipped(name string) *Template {
	spec, found := deploy.Templates(true)[name]
	if !found {
		return nil
	}
	return &Template{Object: &Object{File: "assay's chart", Kind: v1alpha1.KindClusterAnalysisTemplate, Name: name}, Spec: spec}
}
