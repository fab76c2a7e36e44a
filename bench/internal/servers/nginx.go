package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// nginxConfig serves with empty_gif because a return directive answers before limit_req is consulted.
// It runs as one process, so that killing it leaves no worker, and writes only below its prefix.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
	access_log off;
	client_body_temp_path tmp;
	fastcgi_temp_path tmp;
	proxy_temp_path tmp;
	scgi_temp_path tmp;
	uwsgi_temp_path tmp;
	limit_req_zone $binary_remote_addr zone=clients:1m rate=%dr/s;
	server {
		listen 127.0.0.1:%s;
		location / {
			limit_req zone=clients burst=%d nodelay;
			limit_req_status %d;
			empty_gif;
		}
	}
}
`

// Nginx starts nginx with limit_req at perSecond GETs a second. It serves a burst without delay and
// rejects the rest with status, sending no limit headers. Where nginx is not installed, it is unpacked
// from the system's apt repositories, which needs no root and starts no service.
func Nginx(ctx context.Context, perSecond, burst, status int) (*Server, error) {
	nginx, err := findNginx(ctx)
	if err != nil {
		return nil, err
	}
	return start(ctx, func(port, dir string) (*exec.Cmd, error) {
		config := filepath.Join(dir, "nginx.conf")
		err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, perSecond, port, burst, status), 0o644)
		return exec.Command(nginx, "-p", dir, "-c", config), err
	})
}

func findNginx(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("nginx"); err == nil {
		return path, nil
	}
	dir, err := installed("nginx", func(dir string) error {
		return runIn(ctx, dir, "sh", "-ec", `
			mkdir -p apt/lists/partial
			set -- -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt"
			apt-get "$@" update
			apt-get "$@" download nginx
			dpkg-deb --extract nginx_*.deb .
			rm -r apt nginx_*.deb`)
	})
	return filepath.Join(dir, "usr", "sbin", "nginx"), err
}
