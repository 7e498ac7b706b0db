// A certified OpenID Connect provider on loopback, with made-up people who need no password.
// Usage: node provider.js PORT CLIENTS_JSON
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, clients] = process.argv.slice(2);
const PEOPLE = {
  dana: { email: "dana@corp.example", email_verified: true, groups: ["audit", "sre"] },
  omar: { email: "omar@corp.example", groups: ["audit"] },
  intern: { email: "intern@corp.example", groups: ["sre-interns"] },
  claimant: { email: "dana@corp.example", email_verified: false, groups: ["sre"] },
  loner: { email: "loner@corp.example" },
};

const provider = new Provider(`http://localhost:${port}`, {
  clients: JSON.parse(clients),
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  // Its own pages load fonts from outside.
  features: { devInteractions: { enabled: false } },
  renderError: (context, { error }) => (context.body = error),
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...PEOPLE[sub] }) }),
});

async function choose(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URL(request.url, provider.issuer).searchParams.get("as");
  if (!accountId) {
    const links = [...Object.keys(PEOPLE), "cancel"].map((name) => `<a href="?as=${name}">${name}</a>`);
    return response.setHeader("content-type", "text/html").end(links.join(" "));
  }
  if (!PEOPLE[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const protocol = provider.callback();
createServer((request, response) => (request.url.startsWith("/interaction/") ? choose : protocol)(request, response))
  .listen(Number(port), "127.0.0.1", () => console.log("listening"));
