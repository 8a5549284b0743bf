/** An address as Ollama reads OLLAMA_HOST: with no scheme it is http on 11434, and with one it is an ordinary URL. */
export function ollamaUrl(address: string): string {
  const [, scheme, authority = '', path = ''] = /^(?:([a-z]+):\/\/)?([^/]*)(.*)$/is.exec(address) ?? []
  const bareIpv6 = /^[\da-f]*:[\da-f]*:[\da-f:]*$/i.test(authority)
  const [, host, port] = /^(.*?)(?::(\d*))?$/s.exec(bareIpv6 ? `[${authority}]` : authority) ?? []
  if (!scheme && host === 'ollama.com') return `https://${authority}${path}`
  const portPart = port ? `:${port}` : scheme ? '' : ':11434'
  return `${scheme ?? 'http'}://${host || '127.0.0.1'}${portPart}${path}`
}
