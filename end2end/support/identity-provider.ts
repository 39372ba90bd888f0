import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export const CLIENT_SECRET = "a secret: with+odd/characters";

/** Its own form would load fonts from elsewhere. */
const FORM = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
  <form method="post"><input name="account" aria-label="Account"><button>Continue</button>
  <button name="refuse" value="1">Refuse</button></form>`;

/** A real OpenID provider on loopback, which takes anyone's word for who they are. */
export class IdentityProvider {
  issuer = "";
  /** Each account's claims. */
  readonly accounts: Record<string, object> = {};
  private readonly server = createServer();

  async listen(): Promise<void> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    // Not the host of Jobdeck's address, so that the way back is from another site, as it is in use.
    this.issuer = `http://localhost:${(this.server.address() as AddressInfo).port}`;
  }

  /** Serves one client, with a new signing key. Unless `claimsInToken`, only its userinfo endpoint has the claims. */
  serve(callback: string, { claimsInToken = false, isPublic = false } = {}): void {
    const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
    const secret = isPublic ? { token_endpoint_auth_method: "none" } : { client_secret: CLIENT_SECRET };
    const provider = new Provider(this.issuer, {
      clients: [{ client_id: "jobdeck", redirect_uris: [callback], ...secret }],
      jwks: { keys: [{ ...key, kid: randomUUID() }] },
      cookies: { keys: [randomUUID()] },
      pkce: { required: () => true },
      claims: { email: ["email", "email_verified"], profile: ["preferred_username", "groups", "realm"] },
      conformIdTokenClaims: !claimsInToken,
      features: { devInteractions: { enabled: false }, userinfo: { enabled: !claimsInToken } },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_: unknown, sub: string) => ({
        accountId: sub,
        claims: () => ({ sub, ...this.accounts[sub] }),
      }),
    });
    const standard = provider.callback();
    this.server.removeAllListeners("request").on("request", (request, response) => {
      if (request.url?.startsWith("/interaction/")) void interact(provider, request, response);
      else standard(request, response);
    });
  }

  async stop(): Promise<void> {
    if (!this.server.listening) return;
    const closed = once(this.server.close(), "close");
    this.server.closeAllConnections();
    await closed;
  }
}

async function interact(
  provider: Provider,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html").end(FORM);
    return;
  }
  const typed = new URLSearchParams(await text(request));
  if (typed.has("refuse")) {
    const refusal = { error: "access_denied", error_description: "<b>Not today</b>" };
    return provider.interactionFinished(request, response, refusal);
  }
  const accountId = typed.get("account");
  const grant = new provider.Grant({ accountId, clientId: "jobdeck" });
  grant.addOIDCScope("openid email profile");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}
