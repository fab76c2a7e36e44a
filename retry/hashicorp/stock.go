package hashicorp

import (
	"reflect"
	"slices"

	"github.com/hashicorp/go-retryablehttp"
)

// stockCheck reports whether check holds no decision of the user's, so that Headroom's rules can
// stand in for it.
func stockCheck(check retryablehttp.CheckRetry) bool {
	return check == nil || oneOf(check,
		retryablehttp.DefaultRetryPolicy, retryablehttp.ErrorPropagatedRetryPolicy,
		pacedDefault, pacedPropagated, new(rules).checkRetry)
}

// stockBackoff is stockCheck for a backoff. The linear ones are a choice, so they count as custom.
func stockBackoff(backoff retryablehttp.Backoff) bool {
	return backoff == nil || oneOf(backoff, retryablehttp.DefaultBackoff, new(rules).backoff)
}

// oneOf compares functions by their code, so a method value matches whatever its receiver.
func oneOf[F retryablehttp.CheckRetry | retryablehttp.Backoff](f F, known ...F) bool {
	code := reflect.ValueOf(f).Pointer()
	return slices.ContainsFunc(known, func(k F) bool { return reflect.ValueOf(k).Pointer() == code })
}
