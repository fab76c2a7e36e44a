package mocksrv

import "net/http"

// events is an answer in server-sent events: count with content, between an opening and a closing.
type events struct {
	opening, each, closing string
	count                  int
}

func (x *exchange) answerEvents(e events) {
	x.status, x.events = http.StatusOK, &e
	x.set("Content-Type", "text/event-stream")
}

func (x *exchange) stream(w *answerWriter) error {
	interval, text := x.server.cfg.Stream.Interval, []byte(x.events.opening+x.events.each)
	for range x.events.count - 1 {
		if _, err := w.Write(text); err != nil {
			return err
		}
		w.Flush()
		if err := x.sleep(interval); err != nil {
			return err
		}
		text = text[len(text)-len(x.events.each):]
	}
	x.release() // before the client can see the end and send its next request
	_, err := w.Write(append(text, x.events.closing...))
	return err
}
