import { URL } from 'node:url'
import { DIALECTS, generates } from '../protocol/dialects/index.ts'
import { FAKE_HEADER, WARMUP_HEADER } from '../protocol/exchange.ts'
import { TOKEN_COUNT_ROUTE } from '../protocol/other-routes.ts'
import { isoNow } from '../support/clock.ts'
import { asObject, isObject, parseJson } from '../support/json.ts'
import { escapeRegExp } from '../support/text.ts'
import type { FakeConfig } from './config.ts'
import { Daemon } from './daemon.ts'
import { IDENTITY_ROUTES } from './identity-routes.ts'
import { respond } from './playback.ts'
import { countTokens } from './token-count.ts'

/** A route of the fake daemon, served on its own port or inside msw. */
export interface FakeRoute {
  method: 'get' | 'post'
  /** Matches an address without its query. */
  pattern: RegExp
  /** Resolves to `undefined` if the request is not one for this route. */
  answer(request: Request, arrivedMs: number): Promise<Response | undefined>
}

const readJsonBody = async (request: Request) => asObject(parseJson(await request.clone().text()))

/** Without `base`, the routes answer on any host. */
export function createRoutes(config: FakeConfig, base?: string): FakeRoute[] {
  const daemon = new Daemon(config)
  const root = base ? escapeRegExp(base.replace(/\/+$/, '').replace(/\/v1$/, '')) : 'https?://[^/]+'
  const marked = (response: Response) => {
    if (response.type !== 'error') response.headers.set(FAKE_HEADER, String(config.speed))
    return response
  }

  const identity = IDENTITY_ROUTES.map(
    ({ method, path, answer }): FakeRoute => ({
      method,
      pattern: new RegExp(`^${root}${path}$`),
      async answer(request) {
        const asked =
          method === 'get' ? Object.fromEntries(new URL(request.url).searchParams) : await readJsonBody(request)
        const [status, body] = answer(daemon.models, asked)
        return marked(Response.json(body, { status }))
      },
    }),
  )
  const calls = DIALECTS.map(
    (dialect): FakeRoute => ({
      method: 'post',
      pattern: new RegExp(`^${root}(/.*)?${dialect.route.source}`),
      async answer(request, arrivedMs) {
        const { url, signal, headers } = request
        const call = {
          path: new URL(url).pathname,
          headers: Object.fromEntries(headers),
          body: await readJsonBody(request),
        }
        // A stored prompt has its own model.
        const needsNoModel = (!generates(dialect) || isObject(call.body.prompt)) && dialect.isCall(call)
        const model = dialect.model(call) ?? (needsNoModel ? (daemon.models.all[0]?.name ?? 'fake') : null)
        // An app may have its own /api/chat route, which the user's other handlers should serve.
        if (!model) return undefined
        const isWarmUp = headers.has(WARMUP_HEADER)
        const body = dialect.translate?.(call) ?? call.body
        const incoming = { ...call, body, dialect, model, arrivedMs, createdAt: isoNow(), isWarmUp }
        const { planned, startMs, leave } = await daemon.schedule(incoming)
        return marked(await respond(planned, { startMs, speed: config.speed, signal, onOver: leave }))
      },
    }),
  )
  const counting: FakeRoute = {
    method: 'post',
    pattern: new RegExp(`^${root}/.*(${TOKEN_COUNT_ROUTE.source})`),
    async answer(request) {
      const counted = countTokens(new URL(request.url).pathname, await request.clone().text())
      return counted && marked(Response.json(counted))
    },
  }
  return [...calls, counting, ...identity]
}
