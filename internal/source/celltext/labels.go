package celltext

import (
	"encoding/json"

	"github.com/parquetfs/parquetfs/parquet"
)

// Labels holds the class names of each column that Hugging Face calls a
// ClassLabel. A nil Labels shows every number as a number.
type Labels map[*parquet.Node][]string

// ClassLabels reads a file's huggingface footer key. One that is not understood
// gives no labels.
func ClassLabels(file *parquet.File) Labels {
	var footer struct {
		Info struct{ Features json.RawMessage }
	}
	if json.Unmarshal([]byte(file.Value("huggingface")), &footer) != nil {
		return nil
	}
	labels := Labels{}
	labels.collect(file.Schema().Root(), footer.Info.Features)
	return labels
}

// collect walks a feature and its node together. The schema says where the lists
// are, so the three spellings of a list are merely unwrapped.
func (l Labels) collect(n *parquet.Node, feature json.RawMessage) {
	var list []json.RawMessage
	if json.Unmarshal(feature, &list) == nil && len(list) == 1 {
		feature = list[0]
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(feature, &fields) != nil {
		return
	}
	if inner, isList := fields["feature"]; isList && fields["_type"] != nil {
		// A Sequence of a struct is stored as a struct of lists.
		if len(n.Children) == 1 && IsWrapped(n.Children[0]) {
			n = n.Children[0]
		}
		if feature, fields = inner, nil; json.Unmarshal(feature, &fields) != nil {
			return
		}
	}
	var names []string
	if string(fields["_type"]) == `"ClassLabel"` && IsInteger(n) && json.Unmarshal(fields["names"], &names) == nil {
		l[n] = names
	}
	for _, child := range n.Children {
		if IsWrapped(child) {
			l.collect(child, feature)
		} else {
			l.collect(child, fields[child.Name])
		}
	}
}

func (l Labels) name(column *parquet.Node, value []byte) (string, bool) {
	names, class := l[column], parquet.Entry{Value: value}.Int()
	if class < 0 || class >= int64(len(names)) {
		return "", false
	}
	return names[class], true
}
