import { asAmount, asObject, asText, type JsonObject, parseJson } from '../../support/json.ts'
import { addOutput, fromNs, updateAnswer } from '../answer.ts'
import { readContent } from '../content.ts'
import type { Dialect } from '../dialect.ts'
import { atItsEnd, type Block, type FakeRequest, joinText, listBlocks, wasCut } from '../fake-answers/script.ts'
import { frameText } from '../frames.ts'
import { prefixing } from '../prompt/cache-prefix.ts'
import { hasInput, modelInBody, readSettings, turnsWithSystem } from '../prompt/request-parts.ts'
import { readUsage } from '../usage.ts'

/** Ollama's /api/generate and /api/chat, which bankML speaks too. */
export const ollamaDialect: Dialect = {
  label: "Ollama's stream of JSON lines",
  kind: 'generation',
  provider: 'ollama',
  route: /\/api\/(generate|chat)$/,
  framing: 'ndjson',
  ending: /"done"\s*:\s*true/,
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
    addOutput(answer, atMs, readContent(asObject(frame.message ?? { ...frame, content: frame.response })))
    readUsage(frame.usage, answer)
    if (!frame.done) return true
    updateAnswer(answer, {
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

  write(script, asking) {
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
    const blocks = listBlocks(script)
    const chunk = (text: string, thinking?: string, calls?: Block[]) =>
      line({ ...head, ...content(asking, text, thinking, calls), done: false })
    const calls = blocks.filter(({ tool }) => tool)
    const all = content(asking, joinText(script), joinText(script, true) || undefined, calls)
    return {
      opening: '',
      chunks: blocks.flatMap((block) =>
        block.tool
          ? atItsEnd(block, chunk('', undefined, [block]))
          : block.pieces.map((text) => (block.reasoning ? chunk('', text) : chunk(text))),
      ),
      closing: line({ ...head, ...content(asking, ''), ...final, done: true }),
      whole: { ...head, ...all, ...final, done: true },
    }
  },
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

const writeCall = ({ tool, text }: Block) => ({
  id: tool?.id,
  function: { name: tool?.name, arguments: parseJson(text) },
})

function content({ path }: FakeRequest, text: string, thinking?: string, calls: Block[] = []) {
  const tool_calls = calls.length > 0 ? calls.map(writeCall) : undefined
  return path.endsWith('/chat')
    ? { message: { role: 'assistant', content: text, thinking, tool_calls } }
    : { response: text, thinking, tool_calls }
}
