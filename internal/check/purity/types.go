package purity

import "go/types"

func errorType() types.Type { return types.Universe.Lookup("error").Type() }

// mayBe reports whether t is a K underneath, or a type parameter that can be one.
func mayBe[K types.Type](t types.Type) bool {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		return allows[K](param.Constraint())
	}
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(K)
	return ok
}

// allows reports whether a constraint names a K among its terms.
func allows[K types.Type](constraint types.Type) bool {
	switch c := constraint.Underlying().(type) {
	case K:
		return true
	case *types.Interface:
		for embedded := range c.EmbeddedTypes() {
			if allows[K](embedded) {
				return true
			}
		}
	case *types.Union:
		for term := range c.Terms() {
			if allows[K](term.Type()) {
				return true
			}
		}
	}
	return false
}

// holds reports whether t, or any type that a value of it leads to, matches.
func holds(t types.Type, match func(types.Type) bool) bool {
	seen := map[types.Type]bool{}
	for queue := []types.Type{t}; len(queue) > 0; queue = queue[1:] {
		if t := queue[0]; !seen[t] {
			if match(t) {
				return true
			}
			seen[t] = true
			queue = append(queue, parts(t)...)
		}
	}
	return false
}

func parts(t types.Type) []types.Type {
	switch t := t.Underlying().(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case *types.Struct:
		var fields []types.Type
		for field := range t.Fields() {
			fields = append(fields, field.Type())
		}
		return fields
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	}
	return nil
}

// isOpaque reports whether a value of t can hide any state at all.
func isOpaque(t types.Type) bool {
	_, param := types.Unalias(t).(*types.TypeParam)
	return mayBe[*types.Signature](t) || !param && types.IsInterface(t)
}

func isReference(t types.Type) bool {
	return isOpaque(t) || mayBe[*types.Pointer](t) || mayBe[*types.Slice](t) || mayBe[*types.Map](t)
}

// formats reports whether a function ends in a string and ...any, as Sprintf does.
func formats(f *types.Signature) bool {
	n := f.Params().Len()
	if !f.Variadic() || n < 2 {
		return false
	}
	rest, ok := f.Params().At(n - 1).Type().(*types.Slice)
	return ok && types.IsInterface(rest.Elem()) && types.Identical(f.Params().At(n-2).Type(), types.Typ[types.String])
}

// printsAddress reports whether t holds a pointer or a func and does not say how it is printed.
func printsAddress(t types.Type) bool {
	if methods := types.NewMethodSet(t); methods.Lookup(nil, "Error") != nil || methods.Lookup(nil, "String") != nil {
		return false
	}
	return holds(t, func(part types.Type) bool { return mayBe[*types.Pointer](part) || mayBe[*types.Signature](part) })
}
