import type { Dialect } from '../dialect.ts'
import { dataEvent, joinText, listChoices, makeId, unixTime, wasCut } from '../fake-answers/script.ts'
import { frameText } from '../frames.ts'
import { prefixing } from '../prompt/cache-prefix.ts'
import { hasInput, modelInBody } from '../prompt/request-parts.ts'
import { buildBody, CHOICES, writeCounts } from './choices.ts'

/** OpenAI's older completions, which take a bare prompt. llama-server's own /completions is another format. */
export const completionsDialect: Dialect = {
  ...CHOICES,
  label: "OpenAI's text completion events",
  route: /(?<=.)(?<!\/chat)\/completions$/,

  build: (ask, apiPath) => ({ path: `${apiPath}/completions`, body: buildBody(ask, { prompt: ask.input }) }),
  isCall: (call) =>
    hasInput(completionsDialect.prompt(call.body)) &&
    (modelInBody(call) !== null || call.path.endsWith('/v1/completions')),
  prompt: (body) => [undefined, body.prompt, undefined],
  withPrefix(body, prefix) {
    if (!Array.isArray(body.prompt)) return prefixing({ input: 'prompt' })(body, prefix)
    return { ...body, prompt: body.prompt.map((prompt) => (typeof prompt === 'string' ? prefix + prompt : prompt)) }
  },

  write(script, asking) {
    const head = {
      id: makeId('cmpl-', asking),
      object: 'text_completion',
      created: unixTime(asking),
      model: asking.model,
    }
    const indexes = listChoices(asking)
    const frame = (text: string, finish_reason: string | null = null) => ({
      ...head,
      choices: indexes.map((index) => ({ index, text, logprobs: null, finish_reason })),
    })
    const reason = wasCut(script) ? 'length' : 'stop'
    const { counts, areStreamed } = writeCounts(script, asking)
    return {
      opening: '',
      chunks: script.outputs.map(({ text }) => dataEvent(frame(text))),
      closing:
        dataEvent(frame('', reason)) +
        (areStreamed ? dataEvent({ ...head, choices: [], ...counts }) : '') +
        frameText('sse', '[DONE]'),
      whole: { ...frame(joinText(script), reason), ...counts },
    }
  },
}
