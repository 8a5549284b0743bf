// The app and the options that test/data/format-2-all was written with. A replay must send the same requests.

export const ASK = { model: 'demo', prompt: 'Explain recursion', maxTokens: 4, hardware: 'a machine' }

export const APP_OPTIONS = {
  inputs: ['Where is my order?', 'Can I return it?'],
  hardware: 'a machine',
  prices: { search: { input: 1 }, small: { input: 1, output: 2 }, big: { input: 10, output: 20 } },
}

/** An embedding and a guard in parallel, and then a streamed answer. */
export function supportBot(url, system = 'You answer questions about orders. ') {
  const post = (path, body) => fetch(url + path, { method: 'POST', body: JSON.stringify(body) })
  const chat = (model, instructions, question, more = {}) =>
    post('/v1/chat/completions', {
      model,
      max_tokens: 4,
      messages: [
        { role: 'system', content: instructions },
        { role: 'user', content: question },
      ],
      ...more,
    })
  return async (question) => {
    await Promise.all([
      post('/v1/embeddings', { model: 'search', input: question, dimensions: 4 }).then((answer) => answer.json()),
      chat('small', 'Say whether this is safe.', question).then((answer) => answer.json()),
    ])
    return chat('big', system.repeat(10), question, { stream: true, stream_options: { include_usage: true } })
  }
}
