package testbed

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// shownLines is how much of each log a failure shows.
const shownLines = 40

// logFiles lists the logs that say something of Plinth.
func (bed *Testbed) logFiles() []string {
	files := []string{bed.LogFile("testbed")}
	for _, program := range bed.programs() {
		files = append(files, program.LogFile())
	}
	slices.Sort(files)
	return files
}

func (bed *Testbed) logSizes() map[string]int64 {
	sizes := map[string]int64{}
	for _, file := range bed.logFiles() {
		if info, err := os.Stat(file); err == nil {
			sizes[file] = info.Size()
		}
	}
	return sizes
}

// RecentLogs quotes the end of each log that says something of Plinth.
func (bed *Testbed) RecentLogs() string { return bed.logsSince(nil) }

// logsSince quotes the end of each log that has grown past its size.
func (bed *Testbed) logsSince(sizes map[string]int64) string {
	var quoted strings.Builder
	for _, file := range bed.logFiles() {
		if log, _ := os.ReadFile(file); int64(len(log)) > sizes[file] {
			lines := slices.Collect(strings.Lines(string(log[sizes[file]:])))
			shown := lines[max(len(lines)-shownLines, 0):]
			fmt.Fprintf(&quoted, "\n--- %s (%d of %d new lines)\n%s", file, len(shown), len(lines), strings.Join(shown, ""))
		}
	}
	return quoted.String()
}
