package admission_test

import (
	"errors"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/assay/assay/internal/kube/admission"
)

// policy evaluates a ValidatingAdmissionPolicy as the API server does, with the CEL of Kubernetes 1.30.
type policy struct {
	spec     admissionv1.ValidatingAdmissionPolicySpec
	programs map[string]cel.Program
}

func compile(t *testing.T, spec admissionv1.ValidatingAdmissionPolicySpec) policy {
	env, err := cel.NewEnv(
		cel.HomogeneousAggregateLiterals(), cel.DefaultUTCTimeZone(true), cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(), ext.Strings(ext.StringsVersion(2)),
		cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType), cel.Variable("params", cel.DynType),
	)
	require.NoError(t, err)
	p := policy{spec: spec, programs: map[string]cel.Program{}}
	add := func(expression string) *cel.Type {
		checked, issues := env.Compile(expression)
		require.NoError(t, issues.Err())
		p.programs[expression], err = env.Program(checked)
		require.NoError(t, err)
		return checked.OutputType()
	}
	for _, condition := range spec.MatchConditions {
		require.Equal(t, cel.BoolType, add(condition.Expression), condition.Name)
	}
	// A variable sees only those before it.
	for _, variable := range spec.Variables {
		env, err = env.Extend(cel.Variable("variables."+variable.Name, add(variable.Expression)))
		require.NoError(t, err)
	}
	for _, validation := range spec.Validations {
		require.Equal(t, cel.BoolType, add(validation.Expression), validation.Message)
		require.Equal(t, cel.StringType, add(validation.MessageExpression), validation.Message)
	}
	return p
}

// judge returns the first denial of an update, or an empty one. An expression that fails would deny
// the update too, so that fails the test.
func (p policy) judge(t *testing.T, oldObject, object, params map[string]any) admission.Denial {
	t.Helper()
	inputs := map[string]any{"oldObject": oldObject, "object": object, "params": params}
	evaluate := func(expression string) ref.Val {
		value, _, err := p.programs[expression].Eval(inputs)
		if err != nil {
			return types.WrapErr(err)
		}
		return value
	}
	var matches []ref.Val
	for _, condition := range p.spec.MatchConditions {
		if matches = append(matches, evaluate(condition.Expression)); matches[len(matches)-1] == types.False {
			return admission.Denial{}
		}
	}
	for i, match := range matches {
		require.Equal(t, types.True, match, p.spec.MatchConditions[i].Name)
	}
	for _, variable := range p.spec.Variables {
		inputs["variables."+variable.Name] = func() ref.Val { return evaluate(variable.Expression) }
	}
	for _, validation := range p.spec.Validations {
		if admitted := evaluate(validation.Expression); admitted != types.True {
			require.Equal(t, types.False, admitted, validation.Message)
			message := evaluate(validation.MessageExpression)
			require.IsType(t, types.String(""), message)
			denial, held := admission.DenialOf(errors.New(string(message.(types.String))))
			require.True(t, held, message)
			return denial
		}
	}
	return admission.Denial{}
}
