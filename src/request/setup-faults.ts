import type { Failure } from '../protocol/exchange.ts'
import { maskPath } from '../protocol/privacy/secrets.ts'
import type { Endpoint } from '../providers/endpoint.ts'
import { PROVIDERS } from '../providers/index.ts'
import { nearest, plain, quote } from '../support/text.ts'
import type { Plan } from './plan.ts'

const MAX_MODELS_LISTED = 20

export function unknownModel({ provider, model }: Plan, { display }: Endpoint, models: string[]): string {
  const { label, modelHint } = PROVIDERS[provider]
  const guess = nearest(model, models)
  const more = models.length > MAX_MODELS_LISTED ? ` and ${models.length - MAX_MODELS_LISTED} more` : ''
  return [
    `The ${label} server at ${display} has no model ${quote(model)}.`,
    guess && `Did you mean ${quote(guess)}?`,
    models.length > 0
      ? plain(`It has: ${models.slice(0, MAX_MODELS_LISTED).join(', ')}${more}.`)
      : 'It lists no models.',
    modelHint?.(plain(model)),
  ]
    .filter(Boolean)
    .join(' ')
}

/** Whether every further call would fail in the same way. */
export const isSetupFault = ({ kind, status = 0 }: Failure): boolean =>
  kind === 'protocol' || status === 501 || (status >= 300 && status < 500 && ![408, 409, 429].includes(status))

export const blamesModel = ({ status, message }: Failure): boolean =>
  (status === 404 || status === 400) &&
  /model/i.test(message) &&
  /not.?found|not exist|unknown|invalid model|no such|^HTTP 404: model:/i.test(message)

function keyRemedy(plan: Plan, { key }: Endpoint): string {
  const variable = PROVIDERS[plan.provider].keyVariable
  if (!variable) return 'Pass the key in `apiKey`.'
  return {
    option: `The key in \`apiKey\` was refused. Correct it, or leave it out and set ${variable}.`,
    variable: `The key in ${variable} was refused. Correct it, or pass \`apiKey\`.`,
    withheld: `${variable} is set, but it goes only to the provider's own address. Pass \`apiKey\` to send a key to this one.`,
    none: `Set ${variable}, or pass \`apiKey\`.`,
  }[key]
}

/** The messages of servers that lack a route. Any other 404 is about something else, such as the model. */
const NO_ROUTE =
  /but got|^HTTP 404: (404 )?((page|file|route|resource) )?not.?found\.?$|cannot post|(invalid|unknown|unrecognized)( request)? (url|path|route|endpoint)|unexpected endpoint/i

const TOO_LONG = /\bcontext[ _](length|size|window)|maximum context|prompt is too long|input is too (long|large)/i

/** Returns an empty string if the cause is unknown. */
function remedyFor({ kind, status = 0, message }: Failure, plan: Plan, endpoint: Endpoint): string {
  if (status === 401 || (status === 403 && /key|auth|token|credential/i.test(message))) return keyRemedy(plan, endpoint)
  if (status === 400 && /API key/i.test(message)) return keyRemedy(plan, endpoint)
  if (status === 400 && /certificate/i.test(message))
    return 'Give a client certificate that it trusts, in `tls: { cert, key }`.'
  if (status === 402) return "Check the account's credit and billing."
  if (status === 429) return "Try again later, or check the account's limits."
  if (status >= 300 && status < 400)
    return 'Redirects are not followed, so that no key can leak: put the final address in `url`.'
  if (kind === 'protocol' || status === 405 || (status === 404 && NO_ROUTE.test(message))) {
    return `Check that \`url\` is the server's base address, and that \`provider: '${plan.provider}'\` is what it speaks.`
  }
  if (kind === 'timeout') return 'Raise `timeoutMs`, or lower `maxTokens`.'
  if (status === 413 || TOO_LONG.test(message)) return 'Shorten the prompt, or use a longer context.'
  if (status === 400 || status === 422) return plan.body ? 'Check the options and `body`.' : 'Check the options.'
  return status >= 500 || kind !== 'http' ? "Check the server's log." : ''
}

/** `what` names the call that failed, such as "The warm-up call". */
export function setupFault(what: string, failure: Failure, path: string, plan: Plan, endpoint: Endpoint): string {
  const cause = plain(failure.message).replace(/\.?$/, '.')
  return `${what} to the ${PROVIDERS[plan.provider].label} server at ${endpoint.origin}${maskPath(path)} failed. ${cause} ${remedyFor(failure, plan, endpoint)}`.trim()
}
