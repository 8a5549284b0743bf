import { asAmount, asList, asObject, type JsonObject } from '../support/json.ts'

const asNumber = (value: unknown) => (typeof value === 'number' && Number.isFinite(value) ? value : null)

/** The settings that a request body really carries, in any dialect. */
export function settingsOf(body: JsonObject) {
  const options = asObject(body.options)
  const cap = options.num_predict ?? body.max_completion_tokens ?? body.max_tokens ?? body.max_output_tokens
  return {
    temperature: asNumber(options.temperature ?? body.temperature),
    seed: asNumber(options.seed ?? body.seed),
    maxTokens: asAmount(cap),
    askedContextLength: asAmount(options.num_ctx),
  }
}

/** Everything in a request that the model reads. */
export const promptOf = (body: JsonObject): unknown[] => [
  body.system ?? body.instructions,
  body.prompt ?? body.messages ?? body.input,
  body.tools,
]

function prefixContent(content: unknown, prefix: string): unknown {
  if (!Array.isArray(content)) return prefix + (typeof content === 'string' ? content : '')
  const first = asObject(content[0])
  if (typeof first.text === 'string') return content.with(0, { ...first, text: prefix + first.text })
  return [{ type: String(first.type).startsWith('input_') ? 'input_text' : 'text', text: prefix }, ...content]
}

/**
 * Puts `prefix` at the start of the first text that the model sees, so that no cached prompt can match.
 * A request's system prompt replaces the model's built-in one, so that one is sent along behind the prefix.
 */
export function withPrefix(body: JsonObject, prefix: string, builtInSystem?: string | null): JsonObject {
  const prefixed = (field: string) => ({ ...body, [field]: prefixContent(body[field], prefix) })
  if (body.raw === true) return prefixed('prompt')
  const systemField = ['system', 'instructions'].find((field) => body[field] && String(body[field]) !== '')
  if (systemField) return prefixed(systemField)
  if (typeof body.prompt === 'string') {
    return builtInSystem ? { ...body, system: prefix + builtInSystem } : prefixed('prompt')
  }
  if (typeof body.input === 'string') {
    return builtInSystem ? { ...body, instructions: prefix + builtInSystem } : prefixed('input')
  }

  const field = body.messages ? 'messages' : 'input'
  const messages = asList(body[field]).map(asObject)
  const firstSystem = messages.findIndex(({ role }) => role === 'system' || role === 'developer')
  if (builtInSystem && firstSystem !== 0) {
    return { ...body, [field]: [{ role: 'system', content: prefix + builtInSystem }, ...messages] }
  }
  // Some templates move a later system message to the top, so either may come first.
  const leads = (i: number) => i === 0 || i === firstSystem
  return {
    ...body,
    [field]: messages.map((turn, i) => (leads(i) ? { ...turn, content: prefixContent(turn.content, prefix) } : turn)),
  }
}

const PREFIX_DIGITS = 10

/** Always the same number of digits, so that every call has the same number of tokens. */
export const cachePrefix = (random: number): string =>
  `${String(Math.floor(random * 10 ** PREFIX_DIGITS)).padStart(PREFIX_DIGITS, '0')}\n`
