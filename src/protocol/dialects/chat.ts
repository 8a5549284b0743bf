import type { JsonObject } from '../../support/json.ts'
import type { Dialect } from '../dialect.ts'
import {
  callsTools,
  dataEvent,
  joinText,
  listBlocks,
  listChoices,
  makeId,
  unixTime,
  wasCut,
} from '../fake-answers/script.ts'
import { frameText } from '../frames.ts'
import { prefixing } from '../prompt/cache-prefix.ts'
import { isChatCall, turnsWithSystem } from '../prompt/request-parts.ts'
import { buildBody, CHOICES, writeCounts } from './choices.ts'

/** OpenAI's chat completions, with what llama-server, Groq, OpenRouter and bankML add to them. */
export const chatDialect: Dialect = {
  ...CHOICES,
  label: "OpenAI's chat completion events",
  route: /\/chat\/completions$/,

  build: (ask, apiPath) => ({
    path: `${apiPath}/chat/completions`,
    body: buildBody(ask, { messages: turnsWithSystem(ask) }),
  }),
  isCall: isChatCall,
  prompt: (body) => [undefined, body.messages, body.tools],
  withPrefix: prefixing({ input: 'messages' }),

  write(script, asking) {
    const head = { id: makeId('chatcmpl-', asking), created: unixTime(asking), model: asking.model }
    const indexes = listChoices(asking)
    const event = (frame: JsonObject) => dataEvent({ ...head, object: 'chat.completion.chunk', ...frame })
    const delta = (content: JsonObject, finish_reason: string | null = null) =>
      indexes.map((index) => event({ choices: [{ index, delta: content, finish_reason }] })).join('')
    const finish_reason = wasCut(script) ? 'length' : callsTools(script) ? 'tool_calls' : 'stop'
    const { counts, areStreamed } = writeCounts(script, asking)
    const blocks = listBlocks(script)
    const calls = blocks.flatMap(({ tool, text }) =>
      tool ? { id: tool.id, type: 'function', function: { name: tool.name, arguments: text } } : [],
    )
    const chunks = blocks.flatMap(({ pieces, reasoning, tool }) =>
      pieces.map((piece, i) => {
        if (!tool) return delta(reasoning ? { reasoning_content: piece } : { content: piece })
        const index = calls.findIndex(({ id }) => id === tool.id)
        const call = i === 0 ? calls[index] : undefined
        return delta({ tool_calls: [{ index, ...call, function: { name: call?.function.name, arguments: piece } }] })
      }),
    )
    const text = joinText(script)
    const message = calls.length > 0 ? { content: text || null, tool_calls: calls } : { content: text }
    return {
      opening: delta({ role: 'assistant', content: '' }),
      chunks,
      closing:
        delta({}, finish_reason) + (areStreamed ? event({ choices: [], ...counts }) : '') + frameText('sse', '[DONE]'),
      whole: {
        ...head,
        object: 'chat.completion',
        choices: indexes.map((index) => ({ index, message: { role: 'assistant', ...message }, finish_reason })),
        ...counts,
      },
    }
  },
}
