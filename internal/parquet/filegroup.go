package parquet

import "fmt"

// fileFields lists the fields that the standard allows in a FILE group.
var fileFields = map[string]Node{
	"uri":          {Type: ByteArray, Annotation: AsString},
	"offset":       {Type: Int64},
	"size":         {Type: Int64},
	"content_type": {Type: ByteArray, Annotation: AsString},
	"checksum":     {Type: ByteArray, Annotation: AsString},
	"inline":       {Type: ByteArray},
}

// checkFileGroups refuses a use of FILE for which parquet-java would refuse the
// whole file. A node that a file already annotated so is let through, or such a
// table could never be rewritten.
func (s *Schema) checkFileGroups() error { return s.root.checkFileGroups() }

func (n *Node) checkFileGroups() error {
	inherited := n.stored != nil && n.stored.LogicalType != nil && n.stored.LogicalType.File != nil
	if n.Annotation == AsFile && !inherited {
		if why := n.whyNotFile(); why != "" {
			return fmt.Errorf("%s cannot be annotated FILE: %s; use filevalue.Group, or leave out the annotation", n.Path(), why)
		}
	}
	for _, child := range n.Children {
		if err := child.checkFileGroups(); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) whyNotFile() string {
	if n.Type != Group || len(n.Children) == 0 {
		return "it is not a group of fields"
	}
	for _, field := range n.Children {
		switch want, known := fileFields[field.Name]; {
		case !known:
			return fmt.Sprintf("FILE has no field %q", field.Name)
		case field.Repetition != Optional:
			return fmt.Sprintf("its field %s is %v, not optional", field.Name, field.Repetition)
		case field.Type != want.Type:
			return fmt.Sprintf("its field %s is %v, not %v", field.Name, field.Type, want.Type)
		case field.Annotation != want.Annotation:
			return fmt.Sprintf("its field %s is annotated %q, not %q", field.Name, field.Annotation, want.Annotation)
		}
	}
	if n.Child("offset") != nil && n.Child("size") == nil {
		return "it has an offset but no size"
	}
	if n.Child("offset") != nil && n.Child("uri") == nil && n.Child("inline") == nil {
		return "its self-references have no inline field to take their codec from"
	}
	return ""
}
