// An Express service with express-prom-bundle's metrics. It logs nothing for a request.
const express = require("express");
const bundle = require("express-prom-bundle");

const version = process.env.VERSION;
const app = express();
app.use(bundle({ includePath: true }));
app.get(["/cart", "/checkout"], (request, response) => {
  const broken = version === "bad" || (version === "broken-checkout" && request.path === "/checkout");
  const locked = version === "locked-out" && Math.random() < 1 / 3;
  setTimeout(() => response.sendStatus(broken ? 500 : locked ? 401 : 200), 40);
});
app.listen(8080, () => console.log("listening on 8080"));
