package engine

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// A program in another module cannot name an internal package's type, so each
// that appears in an exported signature or field needs an alias here.
func TestExportedDeclarationsNameNoInternalPackage(t *testing.T) {
	positions := token.NewFileSet()
	for _, name := range must(filepath.Glob("*.go")) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file := must(parser.ParseFile(positions, name, nil, parser.SkipObjectResolution))
		internal := map[string]bool{}
		for _, spec := range file.Imports {
			importPath := strings.Trim(spec.Path.Value, `"`)
			internal[path.Base(importPath)] = strings.Contains(importPath, "/internal/")
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.BlockStmt, *ast.ValueSpec:
				return false
			case *ast.TypeSpec:
				return !node.Assign.IsValid()
			case *ast.FuncDecl:
				return node.Recv == nil || hasExportedReceiver(node)
			case *ast.SelectorExpr:
				if from, ok := node.X.(*ast.Ident); ok && internal[from.Name] {
					t.Errorf("%s: %s.%s is internal", positions.Position(node.Pos()), from, node.Sel)
				}
			}
			return true
		})
	}
}

func hasExportedReceiver(method *ast.FuncDecl) bool {
	receiver := method.Recv.List[0].Type
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	name, ok := receiver.(*ast.Ident)
	return ok && name.IsExported()
}
