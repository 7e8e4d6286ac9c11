package cli

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
)

func init() {
	register(&cli.Command{Name: "inspect", Usage: "Read a log or a certificate from a file", Category: offlineCategory})
}

// parseFile gives parse a file that the user named. It stops one byte past limit, for parse to refuse.
func parseFile[T any](s *session, path string, limit int64, parse func([]byte) (T, error)) (parsed T, err error) {
	file, err := s.open(path)
	if err != nil {
		return parsed, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(data); err != nil {
		return parsed, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}
