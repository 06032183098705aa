// Stands in for the library `debug`, through which the proxy agents would log a proxy's password under DEBUG=*.
export default () => () => {};
