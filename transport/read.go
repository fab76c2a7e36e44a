package transport

import (
	"errors"
	"net/http"

	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/failure"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/retry"
)

// read parses and classifies the result of an attempt.
func (l *layer) read(c *call.Attempt, req *http.Request, resp *http.Response, err error) {
	if err != nil {
		readError(c, req, err)
		return
	}
	c.Status, c.Failure, c.Class, c.Throttled = resp.StatusCode, "", retry.Answered, false
	look := body.NewLook(req.Context(), resp)
	look.Parse(c.Parser, &c.Report, req, l.wall.At(c.Now))
	if c.Classifier != nil || resp.StatusCode >= http.StatusBadRequest || c.Report.Verdict != parse.NoVerdict {
		l.classify(c, req, resp, look)
	}
	look.End()
}

func readError(c *call.Attempt, req *http.Request, err error) {
	c.Report = parse.Report{Limits: c.Report.Limits[:0]}
	c.Status, c.Failure, c.Class = 0, failure.Of(err).Kind, retry.Permanent
	if cause := interrupted(req); cause != nil {
		interruption(c, cause)
	} else if _, refused := errors.AsType[call.Refusal](err); !refused {
		c.Class = classifyError(c, c.Describe(req, nil, err))
	}
	c.Throttled = c.Class == retry.Throttled
}

func classifyError(c *call.Attempt, a retry.Attempt) retry.Class {
	if c.Classifier != nil {
		if class := c.Classifier(c.Context, a); class != retry.Default {
			return class
		}
	}
	return retry.Classify(a)
}

// classify takes its own copy of the look, so that an ordinary success does not pay for one on the heap.
func (l *layer) classify(c *call.Attempt, req *http.Request, resp *http.Response, look body.Look) {
	defer look.End()
	if c.Classifier != nil && !body.Upgraded(resp) {
		if class := c.Classifier(c.Context, c.Describe(req, look.Response(), nil)); class != retry.Default {
			l.overrule(c, resp, class)
			return
		}
	}
	if resp.StatusCode < http.StatusBadRequest && c.Report.Verdict == parse.NoVerdict {
		return
	}
	c.Class = retry.Classify(c.Describe(req, body.Head(resp), nil))
	// Hooks hear of a 429 that no wait cures. The pacer does not, since that one holds nobody.
	c.Throttled = c.Report.Throttled || c.Report.Verdict == parse.Final && resp.StatusCode == http.StatusTooManyRequests
	c.Report.Throttled = c.Class == retry.Throttled
}

// overrule makes the class that the user's classifier gave final, for the pacer too.
func (l *layer) overrule(c *call.Attempt, resp *http.Response, class retry.Class) {
	c.Class = class
	c.Throttled = class == retry.Throttled || class == call.ThrottledNoRetry
	if class == call.ThrottledNoRetry {
		c.Class = retry.Answered
	}
	if c.Throttled && !c.Report.Throttled && resp.StatusCode < http.StatusMultipleChoices {
		// Retry-After was ignored while this passed for a success.
		c.Parser.ParseInto(&c.Report, http.StatusTooManyRequests, resp.Header, l.wall.At(c.Now))
	}
	c.Report.Throttled = c.Throttled
}
