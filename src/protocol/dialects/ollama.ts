import { asAmount, asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import { addOutput, inMs, learn } from '../answer.ts'
import { prefixing } from '../cache-prefix.ts'
import type { Dialect } from '../dialect.ts'
import { frameText } from '../frames.ts'
import { hasInput, modelInBody, readSettings, turnsWithSystem } from '../request-parts.ts'
import { type Asking, type Encoding, joinText, type Script, wasCut } from '../script.ts'

const fromNs = (value: unknown) => inMs(asAmount(value), 1e-6)

/** Ollama's /api/generate and /api/chat, which bankML speaks too. */
export const ollamaDialect: Dialect = {
  label: "Ollama's stream of JSON lines",
  kind: 'generation',
  provider: 'ollama',
  route: /\/api\/(generate|chat)$/,
  framing: 'ndjson',
  setsContextLength: true,
  descriptive: ['done_reason', 'model_sha256'],

  build(ask) {
    const { model, system, input, temperature, seed } = ask
    const options = { num_predict: ask.maxTokens, num_ctx: ask.contextLength, temperature, seed }
    return typeof input === 'string'
      ? { path: '/api/generate', body: { model, system, prompt: input, stream: true, options } }
      : { path: '/api/chat', body: { model, messages: turnsWithSystem(ask), stream: true, options } }
  },
  isCall: (call) => modelInBody(call) !== null && hasInput(ollamaDialect.prompt(call.body)),
  model: modelInBody,
  isStreamed: ({ body }) => body.stream !== false,
  settings(body) {
    const options = asObject(body.options)
    return readSettings(options, options.num_predict, options.num_ctx)
  },
  prompt: (body) => [body.system, body.prompt ?? body.messages, body.tools],
  withPrefix(body, prefix, builtInSystem) {
    if (typeof body.prompt !== 'string') return prefixing({ input: 'messages' })(body, prefix, builtInSystem)
    // A raw prompt gets no template, and so no system prompt.
    return prefixing({ system: body.raw === true ? undefined : 'system', input: 'prompt' })(body, prefix, builtInSystem)
  },

  read(frame, atMs, answer) {
    if (typeof frame.done !== 'boolean') return false
    const message = asObject(frame.message)
    const toolCalls = asList(message.tool_calls).length > 0 ? JSON.stringify(message.tool_calls) : null
    const text = asText(frame.response) ?? asText(message.content) ?? toolCalls
    addOutput(answer, atMs, text, asText(frame.thinking) ?? asText(message.thinking))
    if (!frame.done) return true
    learn(answer, {
      done: true,
      finishReason: asText(frame.done_reason),
      model: asText(frame.model),
      digest: asText(asObject(frame.bankml_receipt).model_sha256),
      promptTokens: asAmount(frame.prompt_eval_count),
      cachedTokens: asAmount(frame.prompt_eval_cached_count) ?? asAmount(frame.bankml_cache_n),
      outputTokens: asAmount(frame.eval_count),
      loadMs: fromNs(frame.load_duration),
      promptEvalMs: fromNs(frame.prompt_eval_duration),
      evalMs: fromNs(frame.eval_duration),
      serverTotalMs: fromNs(frame.total_duration),
    })
    return true
  },

  write,
  writeError: (message) => ({ body: { error: message } }),
  writeLoad: (asking, reason) => ({
    model: asking.model,
    created_at: asking.createdAt,
    ...content(asking, ''),
    done: true,
    done_reason: reason,
  }),
}

const line = (frame: JsonObject) => frameText('ndjson', JSON.stringify(frame))

const content = ({ path }: Asking, text: string, thinking?: string) =>
  path.endsWith('/chat') ? { message: { role: 'assistant', content: text, thinking } } : { response: text, thinking }

function write(script: Script, asking: Asking): Encoding {
  const head = { model: asking.model, created_at: asking.createdAt }
  const ns = (ms: number | null) => (ms === null ? undefined : Math.round(ms * 1e6))
  const { response, message, thinking, ...final } = script.final ?? {
    done_reason: wasCut(script) ? 'length' : 'stop',
    total_duration: ns(script.serverTotalMs),
    load_duration: ns(script.loadMs),
    prompt_eval_count: script.promptTokens ?? undefined,
    prompt_eval_cached_count: script.cachedTokens ?? undefined,
    prompt_eval_duration: ns(script.promptEvalMs),
    eval_count: script.outputTokens ?? undefined,
    eval_duration: ns(script.evalMs),
  }
  return {
    opening: '',
    chunk: ({ text, reasoning }) =>
      line({ ...head, ...(reasoning ? content(asking, '', text) : content(asking, text)), done: false }),
    closing: line({ ...head, ...content(asking, ''), ...final, done: true }),
    whole: { ...head, ...content(asking, joinText(script), joinText(script, true) || undefined), ...final, done: true },
  }
}
