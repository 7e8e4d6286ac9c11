package cmdline

import (
	"log/slog"

	"github.com/urfave/cli/v2"
)

const logLevelFlag = "log-level"

// LogLevelFlag returns the --log-level flag, which LogLevel reads.
func LogLevelFlag(fallback slog.Level) cli.Flag {
	return &cli.GenericFlag{
		Name: logLevelFlag, Usage: "log messages from this `LEVEL` up: debug, info, warn or error",
		EnvVars: []string{"PLINTH_LOG_LEVEL"}, Value: &level{fallback},
	}
}

// LogLevel returns the value of LogLevelFlag.
func LogLevel(c *cli.Context) slog.Level { return c.Generic(logLevelFlag).(*level).Level }

// Logger returns a logger that writes JSON lines to the program's standard error, at LogLevel.
func Logger(c *cli.Context) *slog.Logger {
	return slog.New(slog.NewJSONHandler(c.App.ErrWriter, &slog.HandlerOptions{Level: LogLevel(c)}))
}

type level struct{ slog.Level }

func (l *level) Set(name string) error { return l.UnmarshalText([]byte(name)) }
