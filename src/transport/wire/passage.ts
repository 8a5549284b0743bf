/** In PEM. */
export interface Tls {
  /** Trusted beside the authorities that Node trusts. */
  ca?: string
  cert?: string
  key?: string
}

/** How a connection gets to its server. */
export interface Passage {
  /** `login` is the value of Proxy-Authorization. */
  proxy?: { origin: string; login?: string }
  tls?: Tls
}
