// Stands in for the libraries that the build leaves out.
module.exports = () => () => {};
