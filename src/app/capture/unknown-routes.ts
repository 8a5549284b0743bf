// A request on a route that no dialect knows is a model call if it names a model and its response counts tokens.

import { TOKEN_COUNT_ROUTE } from '../../protocol/other-routes.ts'
import { maskPath } from '../../protocol/privacy/secrets.ts'
import { asObject, parseJson } from '../../support/json.ts'
import type { TimedResponse } from '../../transport/tap/stopwatch.ts'
import type { AppRequest } from '../../transport/tap/watcher.ts'

const MODEL_FIELD = /^model(_?(id|name|uri))?$/i
const TOKEN_COUNT = /"\w*(tokens|tokens?_?(count|used)|eval_count)"\s*:\s*"?\d/i

export const nameUnknownRoute = ({ host, pathname }: URL): string => host + maskPath(pathname)

/** Whether `url` is on one of the named routes. The host is ignored, since a test server's port changes. */
export const isOnRoute = (routes: readonly string[], { pathname }: URL): boolean =>
  routes.some((route) => route.slice(route.indexOf('/')) === maskPath(pathname))

export function namesModel({ method, url, body }: AppRequest): boolean {
  if (method !== 'POST' || TOKEN_COUNT_ROUTE.test(url.pathname)) return false
  if (/\/models\/./.test(url.pathname)) return true
  if (!body || !/"model/i.test(body)) return false
  const fields = Object.entries(asObject(parseJson(body)))
  return fields.some(([name, value]) => MODEL_FIELD.test(name) && typeof value === 'string')
}

export const countsTokens = ({ exchange }: TimedResponse): boolean =>
  TOKEN_COUNT.test(exchange.reads.map(([, text]) => text).join(''))
