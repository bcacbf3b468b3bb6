// What follows is Prism, by Lea Verou, under the MIT licence: see the file "copyright" beside this.
window.Prism = { manual: true };
