//go:build e2e

package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/tests/testenv"
)

const module = "github.com/assay/assay/"

// shown matches the lines of goNames that the release's pages and examples show, with the types that
// a program needs in order to use them. Any other exported name may change.
var shown = regexp.MustCompile(`^(api/v1alpha1|codec|starter)\.` +
	`|^config\.(Default |.*mapstructure:"\w)` +
	`|^worker\.(Start|Worker\.Stop|Options\.(Client|Config|Logger|Metrics|TemporalNamespace)) ` +
	`|^workflows\.(Analyze|Analysis|Approval|Signal(Approve|Reject|Terminate|Publish)|QueryStatus)\b`)

// publicPackages returns the types of the packages that the release offers to other programs.
func publicPackages(t *testing.T, b build) map[string]*types.Package {
	goList := func(args ...string) []string {
		command := exec.Command("go", append([]string{"list", "-buildvcs=false"}, args...)...)
		command.Dir, command.Env = b.source, append(os.Environ(), "CGO_ENABLED=0")
		return strings.Split(strings.TrimSpace(testenv.Output(t, command)), "\n")
	}
	var paths []string
	for _, path := range []string{"api/v1alpha1", "codec", "config", "starter", "worker", "workflows"} {
		paths = append(paths, module+path)
	}
	// The compiler's export data describes each package, with the types that it uses from others.
	exportFiles := map[string]string{}
	for _, line := range goList(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...) {
		path, file, _ := strings.Cut(line, " ")
		exportFiles[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exportFiles[path]) })
	packages := map[string]*types.Package{}
	for _, path := range paths {
		var err error
		packages[strings.TrimPrefix(path, module)], err = compiled.Import(path)
		require.NoError(t, err)
	}
	return packages
}

// goNames lists each shown name with its type, each constant with its value, and each field with its tag.
func goNames(t *testing.T, b build) (names []string) {
	for path, pkg := range publicPackages(t, b) {
		for _, name := range pkg.Scope().Names() {
			switch object := pkg.Scope().Lookup(name); {
			case !object.Exported():
			case isType(object):
				names = append(names, path+"."+name)
				names = append(names, members(path+"."+name, object.Type())...)
			default:
				line := path + "." + name + " " + describe(object.Type())
				if constant, ok := object.(*types.Const); ok {
					line += " = " + constant.Val().ExactString()
				}
				names = append(names, line)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !shown.MatchString(name) })
}

func isType(object types.Object) bool {
	_, is := object.(*types.TypeName)
	return is
}

// members lists a type's exported methods and fields.
func members(owner string, t types.Type) (names []string) {
	if types.IsInterface(t) {
		// A method more would break the types that implement it.
		return []string{owner + " " + describe(t.Underlying())}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method.Obj().Exported() {
			names = append(names, owner+"."+method.Obj().Name()+" "+describe(method.Type()))
		}
	}
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		return append(names, owner+" "+describe(t.Underlying()))
	}
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if !field.Exported() {
			continue
		}
		name := owner + "." + field.Name()
		if _, unnamed := field.Type().(*types.Struct); unnamed {
			names = append(names, members(name, field.Type())...)
		} else {
			names = append(names, strings.TrimSpace(name+" "+describe(field.Type())+" "+fields.Tag(i)))
		}
	}
	return names
}

// describe spells a type. It leaves out the names of a function's parameters, which callers do not depend on.
func describe(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, nil)
	}
	list := func(tuple *types.Tuple) (all []string) {
		for variable := range tuple.Variables() {
			all = append(all, describe(variable.Type()))
		}
		return all
	}
	return fmt.Sprintf("func%v %v, variadic %t", list(signature.Params()), list(signature.Results()), signature.Variadic())
}

// configurationKeys lists the keys of the build's Config, such as "worker.cache-size".
func configurationKeys(t *testing.T, b build) (keys []string) {
	var visit func(prefix string, section *types.Struct)
	visit = func(prefix string, section *types.Struct) {
		for i := range section.NumFields() {
			key := reflect.StructTag(section.Tag(i)).Get("mapstructure")
			if inner, ok := section.Field(i).Type().Underlying().(*types.Struct); ok {
				visit(prefix+key+".", inner)
			} else if key != "-" {
				keys = append(keys, prefix+key)
			}
		}
	}
	top, ok := publicPackages(t, b)["config"].Scope().Lookup("Config").Type().Underlying().(*types.Struct)
	require.True(t, ok)
	visit("", top)
	return keys
}
