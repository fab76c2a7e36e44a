// Compare runs the same jobs through Headroom, go-retryablehttp, failsafe-go and x/time/rate, against the
// mock and third-party limiters, and prints wasted requests, failures, pace and overhead. Some jobs run
// on loopback sockets, and the rest in memory on a fake clock.
//
//	go run ./cmd/compare --chart ../docs/img/comparison.svg
//
// It needs node and npm, and nginx or apt.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

type command struct {
	Chart  string         `help:"Also draw the results in this SVG file." type:"path" placeholder:"FILE"`
	Only   *regexp.Regexp `help:"Run only the servers whose names or groups match." placeholder:"REGEXP"`
	Period time.Duration  `help:"The window of the limits on sockets, in whole seconds. Most jobs there take four of them at best." default:"10s"`
}

func main() {
	var c command
	cli := kong.Parse(&c, kong.Description("Compare Headroom with its peers against limited and sick servers."))
	// The fake clock of testing/synctest is to be had only in a test, so the command runs as one.
	// testing.Main would read the command's flags as its own, and end by printing PASS.
	os.Args = os.Args[:1]
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "compare", F: func(t *testing.T) {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err := c.run(ctx, t, os.Stdout, os.Stderr)
		stop()
		cli.FatalIfErrorf(err)
		cli.Exit(0)
	}}}, nil, nil)
}

func (c *command) run(ctx context.Context, t *testing.T, stdout, stderr io.Writer) (err error) {
	if c.Period < time.Second || c.Period > time.Minute || c.Period%time.Second != 0 {
		return errors.New("--period must be whole seconds, from 1s to 1m")
	}
	chosen := slices.DeleteFunc(scenarios(c.Period), func(s scenario) bool {
		return c.Only != nil && !c.Only.MatchString(s.Name) && !c.Only.MatchString(s.group)
	})
	if len(chosen) == 0 {
		return fmt.Errorf("--only %q matches no server", c.Only)
	}

	r := report{clients: clients()}
	r.overheads, err = overheads(r.clients)
	if err != nil {
		return err
	}
	// The allowance is for backoff, which does not shrink with the period.
	patience := 9*c.Period + 20*time.Second
	fmt.Fprintf(stderr, "Running %d jobs. Those on sockets run side by side, for at most %v.\n", len(chosen)*len(r.clients), patience)
	r.rows, err = runAll(ctx, t, chosen, r.clients, patience)
	if err != nil {
		return err
	}
	if err := r.print(stdout); err != nil || c.Chart == "" {
		return err
	}
	svg, err := r.chart()
	if err != nil {
		return err
	}
	return os.WriteFile(c.Chart, svg, 0o644)
}
