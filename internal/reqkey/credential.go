package reqkey

import (
	"net/http"
	"slices"
	"strings"
)

// credentialHeaders are the headers that say whose quota a request spends, in lower case and
// grouped by length, so that other headers are passed over at a glance.
var credentialHeaders = byLength(
	"authorization", "api-key", "apikey", "api-token", "x-api-key", "x-apikey", "x-api-token", "x-auth-token",
	"x-auth-key", "x-auth-email", "x-access-token", "private-token", "job-token", "circle-token",
	"x-goog-api-key", "x-goog-user-project", "ocp-apim-subscription-key", "x-rapidapi-key", "dd-api-key",
	"x-shopify-access-token", "shopify-storefront-private-token", "x-shopify-storefront-access-token",
	"stripe-account", "stripe-context", "openai-organization", "openai-project", "xero-tenant-id",
	"x-figma-token", "x-riot-token", "x-mbx-apikey", "x-bapi-api-key", "x-amz-access-token", "client-id",
	"x-postmark-server-token", "x-algolia-api-key", "x-vault-token", "xi-api-key",
)

// credentialParams are the query parameters that do the same.
var credentialParams = byLength(
	"key", "api_key", "apikey", "api-key", "api_token", "access_token", "access_key", "private_token",
	"auth_token", "token", "client_id", "appid", "app_id", "hapikey", "subscription-key",
	"oauth_consumer_key", "oauth_token", "awsaccesskeyid", "x-amz-credential",
)

type nameSet [40][]string

func byLength(names ...string) *nameSet {
	var set nameSet
	for _, name := range names {
		set[len(name)] = append(set[len(name)], name)
	}
	return &set
}

// find returns the set's spelling of name, or "".
func (s *nameSet) find(name string) string {
	if len(name) < len(s) {
		for _, known := range s[len(name)] {
			if known[0] == name[0]|0x20 && strings.EqualFold(known, name) {
				return known
			}
		}
	}
	return ""
}

// ambiguousParams are the credential parameters that also name items, pages and filters. A request with a
// credential in its headers means that.
var ambiguousParams = byLength("key", "token", "client_id", "appid", "app_id")

// credentials yields the parts of a request's headers and query that identify its caller, in no fixed order.
// It reports whether there was any.
func credentials(req *http.Request, yield func(name, value string)) (found bool) {
	found = headerCredentials(req.Header, yield)
	if req.URL.RawQuery != "" {
		found = queryCredentials(req.URL.RawQuery, found, yield) || found
	}
	if user := req.URL.User; user != nil {
		yield("user", user.Username())
		return true
	}
	return found
}

func queryCredentials(query string, inHeader bool, yield func(name, value string)) (found bool) {
	for pair := range strings.SplitSeq(query, "&") {
		written, value, _ := strings.Cut(pair, "=")
		name := credentialParam(written, inHeader)
		if name == "" {
			continue
		}
		if name == "x-amz-credential" {
			value, _, _ = strings.Cut(value, "%2F") // the date follows the key's id
		}
		yield(name, value)
		found = true
	}
	return found
}

// credentialParam returns the usual spelling of a query parameter if it is a credential, or else "".
// inHeader reports that the request has one in its headers.
func credentialParam(written string, inHeader bool) string {
	name := credentialParams.find(written)
	if name != "" && inHeader && ambiguousParams.find(name) != "" {
		return ""
	}
	return name
}

func headerCredentials(header http.Header, yield func(name, value string)) (found bool) {
	// Many requests have no other header, and one look-up costs far less than a walk of the map.
	if len(header) == 1 {
		if values := header["Authorization"]; len(values) > 0 {
			signer(values[0], yield)
			return true
		}
	}
	for written, values := range header {
		name := credentialHeaders.find(written)
		if name == "" || len(values) == 0 {
			continue
		}
		if name == "authorization" {
			signer(values[0], yield)
		} else {
			yield(name, values[0])
		}
		found = true
	}
	return found
}

// signerParams name the signer in the schemes whose other parameters change with every call:
// SigV4, OAuth 1, HTTP signatures, Hawk, Digest and Akamai's EdgeGrid.
var signerParams = byLength("credential", "oauth_consumer_key", "oauth_token", "keyid", "id", "username", "client_token")

// keyThenSignature lists the schemes that are written "Scheme key:signature".
var keyThenSignature = []string{"aws", "sharedkey", "sharedkeylite", "hmac", "hmac-sha256", "apiauth", "oss"}

// signer yields what stays the same in an Authorization header from one call to the next.
func signer(header string, yield func(name, value string)) {
	if strings.HasPrefix(header, "Bearer ") {
		yield("authorization", header)
		return
	}
	scheme, rest, _ := strings.Cut(header, " ")
	found := false
	for param := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == ',' || r == ';' || r == '&' }) {
		name, value, _ := strings.Cut(strings.TrimSpace(param), "=")
		name = signerParams.find(name)
		if name == "credential" {
			value, _, _ = strings.Cut(value, "/") // the date follows the key's id
		}
		if name != "" {
			found = true
			yield(name, value)
		}
	}
	if found {
		return
	}
	if slices.ContainsFunc(keyThenSignature, func(s string) bool { return strings.EqualFold(s, scheme) }) {
		header, _, _ = strings.Cut(header, ":")
	}
	yield("authorization", header)
}
