// Usage: node server.js PORT LIMITER LIMIT WINDOW_MS
// LIMITER is "fastify", or one of express-rate-limit's header modes.
const [port, limiter, limit, windowMs] = process.argv.slice(2);
const address = { host: "127.0.0.1", port: Number(port) };

if (limiter === "fastify") {
  const { default: fastify } = await import("fastify");
  const app = fastify();
  await app.register(import("@fastify/rate-limit"), { max: Number(limit), timeWindow: Number(windowMs) });
  app.all("/*", async () => "ok");
  await app.listen(address);
} else {
  const { default: express } = await import("express");
  const { rateLimit } = await import("express-rate-limit");
  const legacy = limiter === "legacy";
  express()
    .use(rateLimit({
      limit: Number(limit),
      windowMs: Number(windowMs),
      legacyHeaders: legacy,
      standardHeaders: legacy ? false : limiter,
    }))
    .use((_, res) => res.send("ok"))
    .listen(address, (err) => {
      if (err) throw err;
    });
}
