package text

import (
	"fmt"
	"strings"
)

// List names the first few of any number of things: "a, b, c, d, e and 7 more".
func List(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
